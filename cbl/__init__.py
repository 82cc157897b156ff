"""Distributed learning with compressed beliefs (Toghani and Uribe, arXiv 2102.07767)."""

import lazy_loader

# Names load on first use (see __init__.pyi), so that `cbl --help` does not pay for Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
