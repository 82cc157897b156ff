"""How large the experiments are."""

from dataclasses import dataclass, replace

GAP = 0.025  # C₁. The paper gives neither it nor its generator.
SIGNALS = 20
EPSILON = 1e-8
TOPOLOGIES = ("path", "torus", "complete")
OMEGAS = (0.5, 0.2, 0.1, 0.05, 0.025, 0.01, 0.005, 0.0025)
_SIX = ("path", "ring", "er-log", "torus", "er-sqrt", "complete")


@dataclass(frozen=True)
class Preset:
    """The defaults are the paper's sizes."""

    name: str
    fig2_networks: tuple[str, ...] = tuple(f"{kind}:100" for kind in _SIX)
    fig2_hypotheses: int = 400
    repeats: int = 10  # of a random operator in Fig. 2
    fig3_agents: tuple[int, ...] = (25, 50, 100, 200)
    fig3_hypotheses: int = 400
    fig4_agents: int = 100
    fig4_hypotheses: tuple[int, ...] = (100, 200, 500, 1000, 2000)
    runs: int = 100
    path_runs: int = 100
    side_runs: int = 100  # in the experiments that the paper does not have
    gaps: tuple[float, ...] = (0.003125, 0.00625, 0.0125, GAP, 0.05, 0.1)

    def runs_on(self, topology: str) -> int:
        return self.path_runs if topology == "path" else self.runs


PAPER = Preset("paper")
STANDARD = replace(PAPER, name="standard", path_runs=5, side_runs=20)
QUICK = Preset(
    "quick",
    fig2_networks=("path:25", "ring:25", *PAPER.fig2_networks[2:]),
    fig3_agents=(9, 16, 25),
    fig3_hypotheses=100,
    fig4_agents=16,
    fig4_hypotheses=(40, 100, 200),
    runs=10,
    path_runs=10,
    side_runs=5,
    gaps=(0.00625, GAP, 0.1),
)
PRESETS = {preset.name: preset for preset in (QUICK, STANDARD, PAPER)}


def preset_of(given: "str | Preset") -> Preset:
    if isinstance(given, Preset):
        return given
    if given not in PRESETS:
        raise ValueError(f"unknown preset {given!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[given]
