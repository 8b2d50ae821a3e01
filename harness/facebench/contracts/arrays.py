"""The arrays that pass between the core and plugins."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view that a plugin cannot write through, so that no cell can spoil another's input."""
    view = array.view()
    view.flags.writeable = False
    return view
