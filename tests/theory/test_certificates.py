import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from theory import symbolic
from theory.certificates import nonnegative

x, y = sympy.symbols("x y")
HALF = sympy.Rational(1, 2)
DOMAIN = {symbolic.delta: (0, 1), symbolic.beta: (0, 2), symbolic.omega: (0, 1)}


def margin(step, eta, factor):
    return eta - factor.subs(symbolic.step, step)


@pytest.mark.parametrize("factor", [symbolic.U, symbolic.V], ids="UV")
@pytest.mark.parametrize(
    "repair", [(symbolic.gamma_repaired, symbolic.eta), (symbolic.gamma, symbolic.eta_valid)]
)
def test_both_repairs_need_no_subdivision(repair, factor):
    found = nonnegative(margin(*repair, factor), DOMAIN)
    assert found.proved and found.boxes == 1 and 140 <= found.coefficients <= 196


def test_the_printed_claim_has_a_counterexample():
    printed = margin(symbolic.gamma, symbolic.eta, symbolic.U)
    found = nonnegative(printed, DOMAIN)
    assert not found and found.negative > 0 and printed.subs(found.counterexample) < 0


def test_subdivision_proves_what_one_box_cannot():
    found = nonnegative((x - HALF) ** 2 + (y - x) ** 2 + HALF**7, {x: (0, 1), y: (-1, 1)})
    assert found.proved and found.negative > 0 and found.boxes > 1


def test_a_narrow_dip_is_found():
    dip = (x - sympy.Rational(1, 3)) ** 2 - sympy.Rational(1, 10**12)
    assert dip.subs(nonnegative(dip, {x: (0, 1)}).counterexample) < 0


def test_a_touching_point_that_halving_never_meets_is_left_open():
    found = nonnegative((3 * x - 1) ** 2, {x: (0, 1)}, most_boxes=30)
    assert not found.proved and found.counterexample is None


def test_signs_of_factors_and_denominators_count():
    assert not nonnegative(x * (1 + y), {x: (-1, 1), y: (0, 1)})
    assert nonnegative(1 / (2 - x), {x: (0, 1)})
    assert not nonnegative(1 / (x - 2), {x: (0, 1)})
    assert nonnegative(0, {x: (0, 1)}) and not nonnegative(-1, {x: (0, 1)})


@pytest.mark.parametrize(
    ("expression", "box", "message"),
    [
        (x - 0.1, {x: (0, 1)}, "holds a float"),
        (sympy.sqrt(x), {x: (0, 1)}, "not a rational function"),
        (x + y, {x: (0, 1)}, "not a rational function"),
        (1 / (2 * x - 1), {x: (0, 1)}, "may change sign"),
        (x, {x: (1, 0)}, "low < high"),
        (x, {x: (0, 0.5)}, "rational ends"),
    ],
)
def test_what_cannot_be_certified_is_refused(expression, box, message):
    with pytest.raises(ValueError, match=message):
        nonnegative(expression, box)


@given(st.lists(st.integers(-4, 6), min_size=2, max_size=6), st.integers(-2, 1))
def test_verdicts_agree_with_real_root_isolation(coefficients, low):
    polynomial = sympy.Poly(coefficients, x)
    found = nonnegative(polynomial.as_expr(), {x: (low, 2)}, most_boxes=60)
    turns = polynomial.diff().real_roots() if polynomial.degree() > 1 else []
    points = [low, 2, *(each.evalf(30) for each in turns if low < each < 2)]
    least = min(polynomial.eval(point) for point in points)
    if abs(least) > 1e-3:
        assert found.proved == (least > 0) == (found.counterexample is None)
