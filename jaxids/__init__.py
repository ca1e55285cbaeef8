"""Train, compare and run flow-based network intrusion detectors in JAX.

The exported names are listed in `__init__.pyi`, where editors and type checkers read them. Each is
imported on first use, so that the command line starts at once.
"""

import lazy_loader

__version__ = "0.2.0.dev0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
