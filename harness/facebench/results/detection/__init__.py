"""The results of `detect` and `find`."""
