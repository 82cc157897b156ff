"""One self-contained page: the finding first, with the ledger, bounds and figures folded below."""

import base64
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import jinja2
import pandas as pd
from latex2mathml.converter import convert
from markupsafe import Markup

import cbl
from cbl.analysis.overview import overview
from cbl.files.atomic import replacing
from cbl.paper import empirical, figures, gallery, manifest
from cbl.paper.claims import Findings
from cbl.paper.figures import frontier, numbers
from cbl.paper.presets import EPSILON, GAP, PAPER, QUICK, Preset
from cbl.plot import Picture

TITLE = "Compressed beliefs: the paper, checked"
_LINE_BREAKS = set("=≤≥<>⟹⇒⟺→+−,")


def computed_figures(preset: Preset) -> list[str]:
    """Small runs say nothing about the paper's size, so the quick report shows stored ones."""
    return ["table1", "fig1"] if preset == QUICK else list(figures.NAMES)


def check_replaceable(out: Path, preset: Preset) -> None:
    """Refuse to replace another program's page, or the report of a larger preset."""
    page = out / "report.html"
    if page.exists() and f"<title>{TITLE}</title>".encode() not in page.read_bytes():
        raise ValueError(f"{page} is not a report that cbl made. Move it, or choose another --out")
    manifest.check_replaceable(out, computed_figures(preset), preset.name)


def reproduce(
    out: Path, preset: Preset, announce: Callable[[str], None], **running: Any
) -> Findings:
    """Check the ledger, compute the figures, and write them and report.html to `out`."""
    check_replaceable(out, preset)
    command = f"cbl reproduce --preset {preset.name}"
    announce("Checking the ledger")
    findings = cbl.verify()

    announce("Measuring the lemmas against their bounds")
    n, m = PAPER.agents, PAPER.hypotheses
    rule = cbl.CompressedBeliefs(cbl.TopK(ratio=0.05))
    setting = cbl.Problem.random(n, m, gap=GAP), cbl.Network.torus(n), rule
    bounds = cbl.bounds(*setting)
    measured = {"bounds": bounds, "answers": overview(bounds, *setting, EPSILON)}

    tables = {}
    for name in computed_figures(preset):
        announce(f"Computing {name}")
        tables[name] = gallery.compute(name, preset, out, command, **running)
    stored = [name for name in figures.NAMES if name not in tables]
    tables |= {name: gallery.read(name) for name in stored}

    announce("Measuring the paper's three numbers on new problems")
    again = numbers.on_new_problems(tables["numbers"], **running)

    announce("Writing the report")
    text = page(findings, tables, command=command, stored=stored, again=again, **measured)
    check_replaceable(out, preset)
    with replacing(out / "report.html") as draft:
        draft.write_text(text, encoding="utf-8")
    return findings


def page(findings: Findings, tables: dict[str, pd.DataFrame], **context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"math": _mathml, "embedded": _embedded, "number": _number}
    environment.filters["percent"] = "{:.1%}".format
    assessed = empirical.assess(tables["numbers"])
    return environment.get_template("page.html").render(
        title=TITLE,
        findings=findings,
        kinds=Counter(erratum.kind for erratum in findings.errata),
        figures={name: figures.module(name) for name in tables},
        tables=tables,
        headline=numbers.headline(tables["numbers"]),
        assessed=assessed,
        tally=empirical.tally(assessed),
        rule=empirical.RULE,
        gains=frontier.gains(tables["frontier"]),
        shortlist=frontier.shortlist_gains(tables["frontier"]),
        gap=GAP,
        versions=gallery.versions(),
        **context,
    )


def _mathml(latex: str) -> Markup:
    """Browsers draw MathML with no script, but break no line in it. So a formula is set in
    pieces, which end at its outermost relations, signs and commas, and wrap like words."""
    pieces = [ElementTree.Element("math", displaystyle="true")]
    for term in ElementTree.fromstring(convert(latex, xmlns=""))[0]:
        pieces[-1].append(term)
        if len(pieces[-1]) > 1 and (term.tag == "mspace" or term.text in _LINE_BREAKS):
            pieces.append(ElementTree.Element("math", displaystyle="true"))
    written = (ElementTree.tostring(piece, "unicode") for piece in pieces if len(piece))
    return Markup("".join(written))


def _embedded(picture: Picture) -> str:
    return "data:image/png;base64," + base64.b64encode(picture.to_bytes("png", dpi=170)).decode()


def _number(value: Any) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
