"""One self-contained page: the ledger, the bounds against runs, the figures and the numbers."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from latex2mathml.converter import convert
from markupsafe import Markup

import cbl
from cbl.files.atomic import replacing
from cbl.paper import empirical, figures, gallery
from cbl.paper.claims import Findings
from cbl.paper.figures import frontier
from cbl.paper.presets import GAP, PAPER, Preset
from cbl.plot import Picture

# At the quick preset these say nothing about the paper's size, so the stored ones stand in.
_ONLY_AT_SIZE = ("savings", "frontier")


@dataclass(frozen=True)
class Shown:
    """A figure's table, and whether this run computed it or it came with the package."""

    name: str
    table: pd.DataFrame
    stored: bool

    @property
    def caption(self) -> str:
        return figures.module(self.name).CAPTION

    @property
    def picture(self) -> Picture:
        return figures.module(self.name).draw(self.table)


def computed_figures(preset: Preset) -> list[str]:
    return [name for name in figures.NAMES if preset.name != "quick" or name not in _ONLY_AT_SIZE]


def reproduce(
    out: Path, preset: Preset, announce: Callable[[str], None], **running: Any
) -> Findings:
    """Check the ledger, compute the figures, and write them and report.html to `out`."""
    command = f"cbl reproduce --preset {preset.name}"
    announce("Checking the ledger")
    findings = cbl.verify()

    announce("Measuring the lemmas against their bounds")
    n, m = PAPER.fig4_agents, PAPER.fig2_hypotheses
    rule = cbl.CompressedBeliefs(cbl.TopK(ratio=0.05))
    bounds = cbl.bounds(cbl.Problem.random(n, m, gap=GAP), cbl.Network.torus(n), rule)

    shown: dict[str, list[Shown]] = {name: [] for name in figures.NAMES}
    for name in computed_figures(preset):
        announce(f"Computing {name}")
        shown[name].append(
            Shown(name, gallery.compute(name, preset, out, command, **running), False)
        )
    if preset.name == "quick":
        for name in ("fig2", "fig3", "fig4", *_ONLY_AT_SIZE):
            shown[name].append(Shown(name, gallery.read(name), True))

    announce("Writing the report")
    page = (
        _environment()
        .get_template("page.html")
        .render(
            command=command,
            preset=preset,
            findings=findings,
            bounds=bounds,
            shown=shown,
            claims=empirical.assess(shown["savings"][0].table).groupby("id", sort=False),
            rule=empirical.RULE,
            gains=frontier.gains(shown["frontier"][0].table),
            gap=GAP,
            versions=gallery.versions(),
        )
    )
    with replacing(out / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return findings


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"math": _mathml, "embedded": _embedded, "number": _number}
    return environment


def _mathml(latex: str) -> Markup:
    """Browsers draw MathML themselves, so the page needs no script and no network."""
    return Markup(convert(latex, display="block"))


def _embedded(picture: Picture) -> str:
    return "data:image/png;base64," + base64.b64encode(picture.to_bytes("png", dpi=170)).decode()


def _number(value: Any) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.isna(value):
        return "–"
    if pd.api.types.is_number(value):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
    return str(value)
