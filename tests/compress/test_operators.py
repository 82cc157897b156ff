import pkgutil
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from own_operator import Dropout

import cbl
from cbl.analysis.omega import attack
from cbl.compress import parse
from cbl.registry import OPERATOR_FORMS

SAMPLES = {"K": ["1"], "P%": ["10%", "60%"], "BITS": ["2", "5"], "VALUE_BITS": ["16"]}
LABELS = [
    ":".join(parts)
    for name, *keys in (form.split(":") for form in OPERATOR_FORMS.split(", "))
    for parts in product([name], *(SAMPLES.get(key, ["2"]) for key in keys))
]
DETERMINISTIC = [label for label in LABELS if parse(label).deterministic]
RANDOM = [label for label in LABELS if label not in DETERMINISTIC]

magnitudes = st.floats(1e-6, 1e6)
entries = st.one_of(magnitudes, magnitudes.map(lambda x: -x), st.sampled_from([0.0, 1.0, -1.0]))
vectors = arrays(float, st.integers(1, 70), elements=entries)


@pytest.mark.parametrize("label", DETERMINISTIC)
@given(x=vectors)
def test_eq_4(label, x):
    Q = parse(label)
    assert ((Q(x) - x) ** 2).sum() <= (1 - Q.omega(x.size) + 1e-12) * (x @ x)


def keeps_to_eq_2(Q, m):
    """On random vectors the gain 1 − ‖Q(x) − x‖²/‖x‖² is at least ω, to 5 standard errors."""
    x = np.random.default_rng(m).standard_normal((2000, m)) + np.arange(m) % 2
    errors = [np.square(Q(row, seed) - row).sum() for seed, row in enumerate(x)]
    gains = 1 - errors / np.square(x).sum(axis=1)
    return gains.mean() + 5 * gains.std() / np.sqrt(gains.size) >= Q.omega(m) - 1e-12


@pytest.mark.parametrize("m", [7, 24])
@pytest.mark.parametrize("label", RANDOM)
def test_eq_2(label, m):
    Q = parse(label)

    class Silent(type(Q)):
        def compress(self, x, rng):
            return 0 * x

    silent = object.__new__(Silent)
    vars(silent).update(vars(Q))
    assert keeps_to_eq_2(Q, m) and not attack(Q, m).broken
    assert not keeps_to_eq_2(silent, m)


def test_every_operator_of_the_package_is_in_the_registry():
    modules = [each.name for each in pkgutil.walk_packages(cbl.compress.__path__, "cbl.compress.")]
    classes = {
        each
        for name in modules
        for each in vars(pkgutil.resolve_name(name)).values()
        if is_operator(each)
    }
    bases = {base for each in classes for base in each.__mro__[1:]}
    assert classes - bases == {type(parse(label)) for label in LABELS}


def is_operator(value):
    return isinstance(value, type) and issubclass(value, cbl.Operator)


@pytest.mark.parametrize("label", LABELS)
def test_a_label_names_its_operator_and_it_learns(label):
    assert parse(label).label == label
    setting = cbl.Problem.random(4, 10, gap=0.1), cbl.Network.ring(4)
    assert cbl.run(
        *setting, cbl.CompressedBeliefs(parse(label)), until=1e-4, max_rounds=10**5
    ).converged


@pytest.mark.parametrize("k", [2, 9])
def test_rand_k_keeps_every_pair_equally_often(k):
    m, draws = 16, 4000
    kept = np.array([cbl.RandK(k)(np.ones(m), seed) for seed in range(draws)])
    assert (kept.sum(axis=1) == k).all()
    expected = np.full((m, m), k * (k - 1) / (m * (m - 1)))
    np.fill_diagonal(expected, k / m)
    assert (abs(kept.T @ kept / draws - expected) < 5 * np.sqrt(expected / draws)).all()


def test_qsgd_is_unbiased_but_for_its_factor_omega():
    x, Q = np.random.default_rng(0).standard_normal(12), cbl.QSGD(2)
    draws = np.array([Q(x, seed) for seed in range(4000)]) / Q.omega(12)
    assert (abs(draws.mean(axis=0) - x) < 5 * draws.std(axis=0) / np.sqrt(4000)).all()


@given(x=vectors, bits=st.integers(2, 52), seed=st.integers(0, 9))
def test_the_nearest_level_errs_no_more_than_any_draw_of_qsgd(x, bits, seed):
    nearest, drawn = cbl.NearestQSGD(bits), cbl.QSGD(bits)
    assert (abs(nearest(x) - x) <= abs(drawn(x, seed) - x) + 1e-15 * abs(x)).all()
    assert nearest.omega(x.size) == drawn.omega(x.size)


@given(x=vectors, data=st.data())
def test_top_k_breaks_ties_toward_the_lowest_index(x, data):
    k = data.draw(st.integers(1, x.size))
    expected, kept = np.zeros_like(x), np.argsort(-abs(x), kind="stable")[:k]
    expected[kept] = x[kept]
    assert np.array_equal(cbl.TopK(k)(x), expected)


@pytest.mark.parametrize("label", LABELS)
def test_zero_stays_zero_and_extreme_scales_stay_finite(label):
    Q, x = parse(label), np.arange(1.0, 21)
    assert not Q(np.zeros(20)).any()
    for scale in (2.0**-900, 2.0**900):
        assert np.allclose(Q(x * scale) / scale, Q(x), rtol=1e-9)


def test_table_1():
    sizes = {"qsgd:2": 864, "top:20": 1460, "rand:20": 1460, "top:1": 73, "full": 25600}
    assert {label: parse(label).bits(400) for label in sizes} == sizes
    assert cbl.QSGD(2).omega(400) == pytest.approx(1 / 21)
    assert len(cbl.QSGD(2).encode(np.arange(400.0))) == 108
    assert [cbl.TopK(ratio=r).nonzeros(100) for r in (0.001, 0.024, 0.026)] == [1, 2, 3]


@pytest.mark.parametrize("label", LABELS)
@given(x=vectors, seed=st.integers(0, 9))
def test_bytes_are_exact_and_as_long_as_counted(label, x, seed):
    Q = parse(label)
    data, q = Q.encode(x, seed), Q(x, seed)
    assert np.array_equal(Q.decode(data, x.size), q)
    if (bits := Q.bits(x.size)) is None:
        z = np.rint(abs(q) / np.sqrt(x @ x / x.size)) if x.any() else np.zeros(0)
        bits = 32 + (1 + z + (z != 0)).sum()
    assert len(data) == -(-bits // 8)


@pytest.mark.parametrize("Q", [*map(parse, LABELS), Dropout()], ids=str)
def test_a_message_of_the_wrong_length_is_refused(Q):
    data = Q.encode(np.random.default_rng(0).standard_normal(40))
    with pytest.raises(cbl.MessageError, match="truncated"):
        Q.decode(data[:-1], 40)
    with pytest.raises(cbl.MessageError, match="oversized"):
        Q.decode(data + b"\0", 40)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: cbl.TopK(0), "k must be a whole number"),
        (lambda: cbl.TopK(0.05), "k must be a whole number"),
        (lambda: cbl.RandK(11)(np.ones(10)), "from 1 to 10"),
        (lambda: cbl.TopK(ratio=1.5), "ratio must lie in"),
        (lambda: cbl.QSGD(1), "from 2 to"),
        (lambda: cbl.Full()([1, np.nan]), "NaN"),
        (lambda: parse("best:3"), "The forms are"),
        (lambda: cbl.CompressedBeliefs(cbl.Full(), gamma=0), "gamma"),
        (lambda: cbl.CompressedBeliefs(cbl.Full(), gamma=1.01), "gamma"),
        (lambda: cbl.CompressedBeliefs("top:3"), "cbl.Operator"),
    ],
)
def test_bad_arguments_name_their_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
