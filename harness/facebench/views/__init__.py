"""Showing results: the matrix, charts, the terminal, and files. Nothing here changes a figure."""
