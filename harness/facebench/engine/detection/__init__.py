"""Fitting detectors, searching photographs with them, and measuring them on scenes."""
