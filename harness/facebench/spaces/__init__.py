"""Face spaces: one fitted recognizer with its people, to save, to ask and to look at."""
