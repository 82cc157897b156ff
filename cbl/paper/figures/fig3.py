"""Fig. 3: the number of agents."""

from typing import Any

import pandas as pd

from cbl.paper.figures import scaling
from cbl.paper.presets import Preset, preset_of
from cbl.plot import Picture

CAPTION = f"Fig. 3, with a line for each number of agents. {scaling.METHOD}"


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    size = preset_of(preset)
    return scaling.table(size, [(n, size.hypotheses) for n in size.fig3_agents], **running)


def draw(table: pd.DataFrame) -> Picture:
    return scaling.draw(table, "agents")
