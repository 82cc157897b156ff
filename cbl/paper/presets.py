"""How large the experiments are, and the shares of bits that the paper reports for them."""

from dataclasses import dataclass, replace

GAP = 0.025  # C₁ of the close problems
SIGNALS = 20
EPSILON = 1e-8
TOPOLOGIES = ("path", "torus", "complete")
SIX_TOPOLOGIES = ("path", "ring", "er-log", "torus", "er-sqrt", "complete")
OMEGAS = (0.5, 0.2, 0.1, 0.05, 0.025, 0.01, 0.005, 0.0025)

# Shares of full communication's bits. The first are by topology, m and ω, at n = 100.
PAPER_SHARES = {
    ("torus", 400, 0.0025): 0.025,
    ("torus", 400, 0.1): 0.1,
    ("path", 2000, 0.0025): 0.02,
}
ABSTRACT_SHARES = 0.05, 0.1
FIG2_SHARES, FIG2_ERROR = (0.05, 0.2), 1e-5  # on the torus


@dataclass(frozen=True)
class Preset:
    """The defaults are the paper's sizes. Every run of a cell is on a problem of its own."""

    name: str
    agents: int = 100
    hypotheses: int = 400
    fig3_agents: tuple[int, ...] = (25, 50, 100, 200)
    fig4_hypotheses: tuple[int, ...] = (100, 200, 500, 1000, 2000)
    runs: int = 100
    side_runs: int = 100  # on close problems
    slow_runs: int = 100  # on close problems on a path or a ring, where a run can take a minute
    frontier_runs: int = 100
    tuning_runs: int = 4


PAPER = Preset("paper")
STANDARD = replace(PAPER, name="standard", side_runs=20, slow_runs=6, frontier_runs=10)
QUICK = Preset(
    "quick",
    agents=16,
    hypotheses=100,
    fig3_agents=(9, 16, 25),
    fig4_hypotheses=(40, 100, 200),
    runs=10,
    side_runs=5,
    slow_runs=5,
    frontier_runs=3,
    tuning_runs=2,
)
PRESETS = {preset.name: preset for preset in (QUICK, STANDARD, PAPER)}  # from small to large


def preset_of(given: str | Preset) -> Preset:
    if isinstance(given, Preset):
        return given
    if given not in PRESETS:
        raise ValueError(f"unknown preset {given!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[given]


def size_label(**sizes: int) -> str:
    """As "n = 16, m = 100 (scaled down)"."""
    label = ", ".join(f"{letter} = {size:,}" for letter, size in sizes.items())
    at_size = sizes.items() <= {"n": PAPER.agents, "m": PAPER.hypotheses}.items()
    return label if at_size else f"{label} (scaled down)"
