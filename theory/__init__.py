"""The paper's constants, bounds and certificates. This package never imports the engine."""

import lazy_loader

# Names load on first use (see __init__.pyi), so that the spectra do not pay for SymPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
