"""The command line: it reads options and prints, and holds no logic."""
