"""This package's formulas, against values that were worked out without them."""

from collections.abc import Iterator
from typing import Any

import theory
from cbl.paper.claims.ledger import CONTROLS, claim
from cbl.paper.claims.outcomes import HOLDS, Outcome, tested, vanishes
from theory import symbolic

_NETWORK = {"n": 100, "m": 400, "delta": 0.075, "beta": 1.6, "omega": 0.05, "gamma": 0.001}
_POINT: dict[str, Any] = _NETWORK | {"alpha": 1 / 400, "c1": 0.01, "rho": 0.05, "epsilon": 1e-5}
WORKED = {
    "gamma": 1.190262069257e-05,
    "gamma_repaired": 0.0001587016092343,
    "rate": 1.71493902439e-06,
    "eta": 0.999998285061,
    "rate_valid": 1.286204268293e-07,
    "eta_valid": 0.9999998713796,
    "U": 1.000089676,
    "V": 1.058618253867,
    "L": 37.05,
    "R": 63908955.16915,
    "G1": 311023581823.2,
    "G2": 5886232.299253,
    "C2": 690216715826.8,
    "decay": 0.005,
    "T": 8603179.273481,
    "eq6": 1.380433431677e14,
    "gamma_crit": 0.01602827595518,
    "gamma_dagger": 0.002205626176261,
    "gamma_contraction": 0.00390625,
    "rate_sharp": 0.0001125,
    "L_sharp": 38,
    "kappa": 2.493062506526,
    "q": 0.01987317961756,
    "R_sharp": 2692.002471579,
    "R_centred": 2092.856016868,
    "E_sharp": 132029.1718343,
    "G1_sharp": 329156.9780677,
    "G2_sharp": 416934.1007997,
    "C2_sharp": 882432.3633329,
    "T_sharp": 258023.4930156,
    "eq6_sharp": 176488775.2517,
}
# Here every minimum and maximum takes its other branch.
_OTHER_POINT = _POINT | {"n": 2, "m": 3, "delta": 0.02, "beta": 0.02, "omega": 0.9, "gamma": 1}
_OTHER_POINT |= {"alpha": 0.25, "c1": 1e-9}
_OTHER_BRANCHES = {
    "eq6": 4.605787519107e19,
    "eq6_sharp": 2.835733202736e19,
    "gamma_dagger": 1,
    "G2_sharp": 142.7883191953,
}


@claim(
    "constants",
    title="This package's formulas are the right ones",
    group=CONTROLS,
    statement="Every printed and sharper constant in theory.symbolic has its worked value.",
    formula=r"\gamma^*, \eta, U, V, L, R, G_1, G_2, C_2, T, \gamma^\dagger, R', G_1', "
    r"G_2', C_2', T'",
    assumptions="n = 100, m = 400, δ = 0.075, β = 1.6, ω = 0.05, γ = 0.001, α = 1/400, C₁ = 0.01; "
    "and a second point, where every minimum and maximum takes its other branch.",
    method="A bound that is too large passes every other check, so each formula is compared with "
    "a value worked out separately, to 11 digits.",
    recorded=HOLDS,
)
def constants() -> Iterator[Outcome]:
    for point, worked in ((_POINT, WORKED), (_OTHER_POINT, _OTHER_BRANCHES)):
        values = {name: theory.evaluate(getattr(symbolic, name), **point) for name in worked}
        wrong = [name for name, x in worked.items() if not abs(values[name] / x - 1) < 1e-11]
        details = "".join(f"; {x} is {values[x]:.12g}, not {worked[x]:.12g}" for x in wrong)
        agreeing = f"At n = {point['n']}, {len(worked) - len(wrong)} of {len(worked)} agree"
        yield tested(not wrong, f"{agreeing}{details}.", len(worked))

    setting = {name: x for name, x in _POINT.items() if name != "gamma"}
    printed, sharper = (
        theory.paper_constants(**setting),
        theory.sharp_constants(**setting, gamma="paper"),
    )
    ratios = []
    for found, suffix in ((printed, ""), (sharper, "_sharp")):
        for name, value in found.as_dict().items():
            formula = getattr(symbolic, name + suffix, None) or getattr(symbolic, name)
            ratios.append(value / theory.evaluate(formula, **setting, gamma=WORKED["gamma"]) - 1)
    yield vanishes("The fields of paper_constants and sharp_constants, at γ*", ratios)
