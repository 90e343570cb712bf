"""simclick: a discrete-event simulator of click feedback loops, in which the truth is known."""

import lazy_loader

from simclick.core.version import VERSION

__version__ = VERSION

# The public names are in __init__.pyi. Each is imported on first use, so `simclick --help` does not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
