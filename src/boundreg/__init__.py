"""Regression for bounded outcomes that stays right under outliers, zeros and overdispersion.

Start from `fit`, which takes a formula and a table, and returns a `Fit`.
"""

import lazy_loader

__version__ = "0.1.0"

# The names of `__init__.pyi`, each imported on first use, so that `boundreg --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
