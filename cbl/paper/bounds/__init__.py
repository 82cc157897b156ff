"""The printed and the sharper bounds in one setting, each beside its measurement."""

from cbl.paper.bounds.comparing import bounds
from cbl.paper.bounds.result import Bounds

__all__ = ["Bounds", "bounds"]
