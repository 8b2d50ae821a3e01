"""The table of samples: who each is, its pixels on demand, its copies, and how it is split."""
