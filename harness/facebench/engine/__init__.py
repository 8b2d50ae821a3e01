"""Plan the cells of a run, evaluate them, and keep them."""
