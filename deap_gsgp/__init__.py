"""Geometric semantic genetic programming for DEAP.

The public names are listed in `__init__.pyi`. Each loads its module on first use, so that a
toolbox run never pays for sympy, pandas, scikit-learn or matplotlib.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
