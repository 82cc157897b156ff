from . import spectra as spectra
from . import symbolic as symbolic
from .constants import PaperConstants as PaperConstants
from .constants import SharpConstants as SharpConstants
from .constants import paper_constants as paper_constants
from .constants import sharp_constants as sharp_constants
from .numeric import evaluate as evaluate
from .numeric import step_size as step_size
