import json
import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy

import theory
from theory import symbolic

CASES = json.loads(Path(__file__).with_name("constants.json").read_text())["cases"]
TORUS = {key: float(Fraction(value)) for key, value in CASES["torus10x10"]["setting"].items()}


def setting(name, kind):
    return {key: kind(Fraction(value)) for key, value in CASES[name]["setting"].items()}


@pytest.mark.parametrize("kind", [float, Fraction])
@pytest.mark.parametrize("name", CASES)
def test_reference_values(name, kind):
    printed = theory.paper_constants(**setting(name, kind))
    sharper = theory.sharp_constants(**setting(name, kind), gamma="paper")
    for found, key in ((printed, "printed"), (sharper, "sharper_at_the_printed_step")):
        expected = {each: float(Fraction(x)) for each, x in CASES[name][key].items()}
        values = {each: float(getattr(found, each)) for each in expected}
        assert values == pytest.approx(expected, rel=1e-10, abs=0)
    assert bool(max(printed.U, printed.V) <= printed.eta) == CASES[name]["contracts"]
    assert max(printed.U, printed.V) <= printed.eta_valid


@pytest.mark.parametrize("name", ["complete2", "complete4", "path3", "lemma2_counterexample"])
def test_rational_input_gives_exact_values(name):
    found = theory.paper_constants(**setting(name, Fraction))
    for key in ("gamma", "eta", "L", "gamma_repaired", "U", "V"):
        assert getattr(found, key) == sympy.Rational(CASES[name]["printed"][key])
    assert not found.C2.has(sympy.Float)


def test_a_tiny_rate_keeps_its_digits():
    found = theory.paper_constants(**TORUS | {"delta": 1e-7, "omega": 1e-12})
    assert found.eta == 1 and found.rate == pytest.approx(1e-26 / 164, rel=1e-12, abs=0)
    assert found.gamma_crit == pytest.approx(1e-12 / 3.2, rel=1e-10, abs=0)


def test_numpy_numbers_are_taken():
    given = TORUS | {"n": np.int64(100), "delta": np.float64(TORUS["delta"])}
    assert theory.paper_constants(**given) == theory.paper_constants(**TORUS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delta": 0}, "delta must lie in"),
        ({"delta": math.nan}, "delta must lie in"),
        ({"beta": 1.99}, "between delta and 2 − delta"),
        ({"beta": 0.01}, "between delta and 2 − delta"),
        ({"omega": 1.5}, "omega must lie in"),
        ({"rho": 1}, "rho must lie in"),
        ({"alpha": 1}, "alpha must lie in"),
        ({"c1": 0}, "c1 must lie in"),
        ({"n": 1}, "n must be a whole number"),
        ({"m": 2.5}, "m must be a whole number"),
        ({"omega": "0.1"}, "omega must be a real number"),
        ({"delta": 1e-200}, "beyond the range of floats"),
    ],
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        theory.paper_constants(**TORUS | change)


def test_sharper_constants_refuse_a_step_outside_their_conditions():
    found = theory.sharp_constants(**TORUS)
    assert found.gamma == found.gamma_dagger
    assert theory.sharp_constants(**TORUS, gamma=2 * found.gamma).q > 0
    for gamma in (0.01, "critical"):
        with pytest.raises(ValueError, match=r"q > 0.*γ† = 0\.00221"):
            theory.sharp_constants(**TORUS, gamma=gamma)
    with pytest.raises(ValueError, match=r"γβ = 1\.6"):
        theory.sharp_constants(**TORUS | {"omega": 1}, gamma=1)
    with pytest.raises(ValueError, match="unknown step size"):
        theory.sharp_constants(**TORUS, gamma="best")


def test_evaluate_names_what_is_missing():
    with pytest.raises(ValueError, match="needs a value for omega"):
        theory.evaluate(symbolic.gamma, delta=0.5, beta=1)


def test_a_notebook_shows_the_valid_rate_beside_the_false_one():
    latex = theory.paper_constants(**TORUS)._repr_latex_()
    assert latex.index("printed") < latex.index("valid") and "162" in latex
    assert "C_2'" in theory.sharp_constants(**setting("path3", Fraction))._repr_latex_()


def test_theory_never_imports_the_engine():
    script = (
        "import pkgutil, sys, theory\n"
        "for each in pkgutil.walk_packages(theory.__path__, 'theory.'): __import__(each.name)\n"
        "assert 'theory.hadamard' in sys.modules and 'cbl' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    for source in Path(theory.__file__).parent.glob("*.py"):
        assert not any(
            line.split()[:2] in (["import", "cbl"], ["from", "cbl"]) or "from cbl." in line
            for line in source.read_text(encoding="utf-8").splitlines()
        )
