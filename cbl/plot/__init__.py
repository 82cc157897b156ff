"""Arrays to pictures, in one style: sized for print, and safe for colour-blind readers."""

from cbl.plot.style import *  # noqa: F403
from cbl.plot.sweeps import sweep
