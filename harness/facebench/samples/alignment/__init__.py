"""Bringing faces into register by their eyes, or other landmarks.

Positions are in pixels of the upright picture, with (0, 0) at the centre of the top left one.
A position is a complex number, x + iy, so that a similarity transform is `scale * z + shift`.
"""
