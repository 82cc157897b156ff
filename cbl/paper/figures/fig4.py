"""Fig. 4: the number of hypotheses."""

from typing import Any

import pandas as pd

from cbl.paper.figures import scaling
from cbl.paper.presets import Preset, preset_of
from cbl.plot import Picture

CAPTION = f"Fig. 4, with a line for each number of hypotheses. {scaling.METHOD}"


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    size = preset_of(preset)
    return scaling.table(size, [(size.agents, m) for m in size.fig4_hypotheses], **running)


def draw(table: pd.DataFrame) -> Picture:
    return scaling.draw(table, "hypotheses")
