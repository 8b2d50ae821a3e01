"""A run as data, and the views of it."""
