"""Contours of both ventricles through a whole heartbeat, from cine cardiac MRI."""

import lazy_loader

# Names load on first use, from the modules that __init__.pyi gives.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
