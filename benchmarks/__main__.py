"""python -m benchmarks [PART ...] prints the tables of docs/speed.md. Run it on a quiet machine."""

import platform
import sys
from importlib import import_module

import numba
import numpy as np
from threadpoolctl import threadpool_limits

PARTS = ("kernel", "machines", "scaling", "interfaces", "files", "robustness")

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"unknown part {min(unknown)!r}; choose from {', '.join(PARTS)}")
print(f"Python {platform.python_version()}, NumPy {np.__version__}, Numba {numba.__version__}")
with threadpool_limits(1):
    for part in sys.argv[1:] or PARTS:
        import_module(f"benchmarks.{part}").main()
