"""Whether a clip is small enough to stop liars, and large enough for the others to agree."""

import numpy as np

import theory
from cbl.names import listed
from cbl.network import Network
from cbl.problem import BaseProblem

Verdict = tuple[bool | None, str]  # None where it does not apply


def stops_liars(problem: BaseProblem, network: Network, clip: float, honest: np.ndarray) -> Verdict:
    if honest.all():
        return None, "no agent is stubborn: name the liars in stubborn="
    if not (gaps := problem.gaps_among(honest)).any():
        return None, "every hypothesis is optimal for the honest agents"
    gap, pull = gaps[gaps > 0].min(), theory.robustness.clipped_pull(network.matrix, honest, clip)
    most = f"the guarantee needs a clip below {clip * gap / (2 * pull):.3g}"
    return gap > 2 * pull, f"their C₁ is {gap:.3g} and 2cw/k is {2 * pull:.3g}, so {most}"


def allows_agreement(
    problem: BaseProblem, network: Network, clip: float, honest: np.ndarray
) -> Verdict:
    g = problem.mean_evidence - problem.mean_evidence.mean(axis=1, keepdims=True)
    if (found := theory.robustness.clip_needed(network.matrix, g, honest, clip)) is None:
        return True, "flows within the clip can even out their mean evidence; noise can need more"
    name = listed([(problem.hypothesis_names or range(problem.hypotheses))[found[0]]])
    return False, f"for equal slopes in hypothesis {name}, the clip must be at least {found[1]:.3g}"
