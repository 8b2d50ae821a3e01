"""The built-in plugins. They register as anyone else's do, through entry points."""
