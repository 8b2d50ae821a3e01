"""A plugin-based evaluation harness for face recognition. `__init__.pyi` lists its names."""

import time

import lazy_loader

__version__ = "0.1.0"
# Code that changed on disk after this moment may differ from the code in memory.
IMPORTED_AT = time.time()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
