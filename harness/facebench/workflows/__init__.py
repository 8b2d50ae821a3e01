"""What each command does, as a Python function. Only these name default plugins."""
