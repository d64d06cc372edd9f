"""Sleep staging and apnea scoring for MNE-Python. Importing it gives every Raw a ``sleep``."""

import lazy_loader

from ._version import __version__ as __version__
from .accessor import attach

# The public names are listed in __init__.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

attach()
