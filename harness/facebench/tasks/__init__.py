"""The tasks, a folder each, and the fitting and matching that they share."""
