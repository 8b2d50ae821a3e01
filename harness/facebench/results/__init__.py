"""A run as data: its cells, their figures and statistics, and how it is saved."""
