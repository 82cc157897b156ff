"""The paper's constants, bounds and certificates. This package never imports the engine."""

# Names load on first use, so that the spectra do not pay for SymPy.
lazy from theory import (
    certificates,
    certified,
    compression_error,
    hadamard,
    identities,
    inequalities,
    prediction,
    rand_k,
    robustness,
    spectra,
    symbolic,
    trajectory,
)
lazy from theory.constants import PaperConstants, SharpConstants, paper_constants, sharp_constants
lazy from theory.numeric import evaluate, step_size
lazy from theory.setting import Setting

__all__ = [name for name in dir() if not name.startswith("_")]
