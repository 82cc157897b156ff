import pickle

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from scipy.special import psi

import cbl
from cbl import ContinuousProblem, Network
from cbl.kernel.streams import OBSERVATIONS, agent_keys
from cbl.problem import families

MEANS = np.array([[0, 1, 0], [0, 0, 1], [0, 0.5, -0.5]])
NORMAL = ContinuousProblem(stats.norm(MEANS, 2), stats.norm(np.zeros(3), 2))
MODELS = [
    [stats.gamma(2), stats.expon(scale=3), stats.lognorm(1)],
    [stats.laplace(0.3), stats.t(4, 1), stats.norm(1, scale=1.1)],
    [stats.poisson(3), stats.poisson(mu=5), stats.nbinom(4, 0.4)],
]
TRUTH = [stats.gamma(2.5), stats.norm(0, 1.5), stats.binom(9, 0.3)]
MIXED = ContinuousProblem(MODELS, TRUTH)
KEYS = agent_keys(0, OBSERVATIONS, 3)
RULE = cbl.CompressedBeliefs(cbl.TopK(1))


def rows(evidence, start, count):
    (table, index), peak = evidence.block(start, count)
    assert abs(table).max() <= peak
    return table[index][..., :3]


def divergence(f, model):
    if hasattr(f.dist, "pmf"):
        return stats.entropy(f.pmf(np.arange(200)), model.pmf(np.arange(200)))
    ends = f.ppf([1e-14, 1 - 1e-14])
    return integrate.quad(
        lambda x: f.pdf(x) * (f.logpdf(x) - model.logpdf(x)), *ends, points=[0.3]
    )[0]


def test_normal_objective():
    np.testing.assert_allclose(NORMAL.objective, (MEANS**2).mean(axis=0) / 8, atol=1e-15)
    assert NORMAL.optimal.tolist() == [0]


def test_objective_against_adaptive_quadrature():
    F = np.mean([[divergence(f, m) for m in own] for f, own in zip(TRUTH, MODELS, strict=True)], 0)
    np.testing.assert_allclose(MIXED.objective, F, atol=1e-7)
    assert MIXED.gap_errors.max() < 1e-6


def test_a_tie_is_not_broken_by_quadrature():
    # E|x − a| under an exponential truth is a − 1 + 2 exp(−a), and has a kink at a.
    twin = optimize.brentq(lambda a: a + 2 * np.exp(-a) - 1.5 - 2 * np.exp(-1.5), 0, 0.6)
    models = stats.laplace([[1.5, twin, 1.5001]])
    assert ContinuousProblem(models, [stats.expon()]).optimal.tolist() == [0, 1]


@pytest.mark.parametrize("problem", [NORMAL, MIXED])
def test_draws_depend_on_agent_and_round_alone(problem):
    whole = rows(problem.sampled(KEYS), 0, 50)
    pieces = [rows(problem.sampled(KEYS), *span) for span in ((0, 1), (1, 32), (33, 17))]
    np.testing.assert_array_equal(np.concatenate(pieces), whole)
    for own in ([2, 0], [1]):
        part = pickle.loads(pickle.dumps(problem.for_agents(np.array(own))))
        np.testing.assert_array_equal(rows(part.sampled(KEYS[own]), 0, 50), whole[:, own])
        assert part.gap == problem.gap


@pytest.mark.parametrize("problem", [NORMAL, MIXED])
def test_sampled_evidence_drifts_by_the_gaps(problem):
    G = rows(problem.sampled(KEYS), 0, 20_000).mean(axis=1)
    lead = G[:, problem.optimal] - G
    assert (abs(lead.mean(axis=0) - problem.gaps) <= 5 * lead.std(axis=0) / 20_000**0.5).all()
    result = cbl.run(problem, Network.path(3), RULE, until=1e-6)
    assert result.decisions == [problem.optimal[0]] * 3


def test_recorded_values_and_nothing_seen(tmp_path):
    (tmp_path / "seen.csv").write_text("0;1;2\n0,5;-1;4\n;2;\n")
    x = cbl.read_observations(tmp_path / "seen.csv", MIXED)
    expected = np.nan_to_num(stats.norm(MEANS, 2).logpdf(x[..., None]))
    np.testing.assert_allclose(rows(NORMAL.recorded(x), 0, 2), expected)
    G = rows(MIXED.recorded(x), 0, 2)
    assert G[0, 1].tolist() == pytest.approx([each.logpdf(-1) for each in MODELS[1]], rel=1e-15)
    assert G[0, 2].tolist() == [model.logpmf(4) for model in MODELS[2]]
    assert not G[1, [0, 2]].any()


@pytest.mark.parametrize("row", [[-1, 0, 1], [0, 0, 1], [1, np.inf, 1], [1, 0, 1.5]])
def test_an_impossible_value_is_refused_at_once(row):
    with pytest.raises(ValueError, match="Assumption 1"):
        MIXED.recorded([[1, 1, 1], row])


def test_it_says_that_the_assumption_does_not_hold():
    with pytest.raises(ValueError, match=NORMAL.outside_assumptions):
        _ = NORMAL.alpha


def test_fingerprints():
    def made(models):
        return ContinuousProblem(models).fingerprint

    def histogram(counts):
        return [[stats.rv_histogram((counts, [0, 1, 2]), density=False)(), stats.uniform(0, 2)]]

    listed = [[stats.Normal(mu=mean, sigma=2) for mean in own] for own in MEANS]
    assert made(listed) == made(stats.norm(MEANS, 2)) != NORMAL.fingerprint
    assert made(stats.norm(MEANS)) != made(stats.laplace(MEANS))
    assert made(histogram([1, 2])) == made(histogram([1, 2])) != made(histogram([1, 3]))


@pytest.mark.parametrize(
    ("models", "truth", "cause"),
    [
        (stats.norm(MEANS, -1), None, "outside its distribution's range, at agent 0"),
        (stats.norm([0, 1]), None, "axes"),
        ([[stats.norm(), "normal"]], None, "frozen SciPy"),
        (stats.norm(MEANS), [stats.norm()], "truth has 1 agents"),
        ([[stats.norm(), stats.poisson(1)]], None, "mixes discrete"),
        (stats.expon([[0, 1]]), [stats.expon()], "zero outside 1 to inf"),
        (stats.norm([[0, 1]]), [stats.cauchy()], "F is infinite"),
        (stats.laplace([[0, 1]]), [stats.cauchy()], "F is infinite"),
    ],
)
def test_bad_models(models, truth, cause):
    with pytest.raises(ValueError, match=cause):
        ContinuousProblem(models, truth)


def on_halves(*probabilities, loc=0.0):
    return stats.rv_discrete(values=([0, 0.5, 1], probabilities))(loc=loc)


@pytest.mark.parametrize("loc", [0, 0.1])
def test_listed_values_need_not_be_whole(loc):
    f, tables = [0.1, 0.8, 0.1], [[0.45, 0.1, 0.45], [0.15, 0.7, 0.15]]
    models = [[on_halves(*each, loc=loc) for each in tables], [stats.poisson(3, loc)] * 2]
    problem = ContinuousProblem(models, [on_halves(*f, loc=loc), stats.poisson(4, loc)])
    F = (stats.entropy([f], tables, axis=1) + 4 * np.log(4 / 3) - 1) / 2
    np.testing.assert_allclose(problem.objective, F)
    assert problem.optimal.tolist() == [1]


def test_listed_values_in_the_fingerprint():
    first, second = (
        [[on_halves(p, 0.5 - p, 0.5), on_halves(0.2, 0.3, 0.5)]] for p in (0.1, 0.1001)
    )
    assert ContinuousProblem(first).fingerprint != ContinuousProblem(second).fingerprint


def beta_divergence(a, c):
    return special.betaln(c, c) - special.betaln(a, a) + 2 * (a - c) * (psi(a) - psi(2 * a))


def gamma_divergence(a, c):
    return special.gammaln(c) - special.gammaln(a) + (a - c) * psi(a)


@pytest.mark.parametrize(
    ("family", "divergence", "a"),
    [
        (lambda a: stats.beta(a, a), beta_divergence, 0.5),
        (lambda a: stats.beta(a, a, loc=3, scale=2), beta_divergence, 0.05),
        (stats.gamma, gamma_divergence, 0.01),
        (lambda a: stats.gamma(a, scale=1e-3), gamma_divergence, 0.001),
        (lambda a: stats.laplace(a, 0.002), lambda a, c: (c - a) / 0.002 - (c > a), 1.0),
    ],
)
def test_steep_densities(family, divergence, a):
    others = a * np.array([1, 2, 3])
    problem = ContinuousProblem(family(others[None]), [family(a)])
    np.testing.assert_allclose(problem.objective, divergence(a, others), rtol=1e-6, atol=1e-9)
    G = rows(problem.sampled(KEYS[:1]), 0, 20_000)[:, 0]
    lead = G[:, :1] - G
    assert (abs(lead.mean(axis=0) - problem.gaps) <= 5 * lead.std(axis=0) / 20_000**0.5).all()


def test_a_reading_far_in_the_tail():
    problem = ContinuousProblem(stats.laplace([[0, 1, 2]]))
    expected = np.array([-800, -799, -798]) - np.log(2)
    np.testing.assert_allclose(rows(problem.recorded([[800]]), 0, 1)[0, 0], expected)


@pytest.mark.parametrize("kind", families._STANDARD_LOG_DENSITIES, ids=lambda kind: kind.__name__)
def test_our_formulas_agree_with_scipy_where_it_does_not_underflow(kind):
    family, z = getattr(stats, kind.__name__.removesuffix("_gen")), np.arange(1.0, 20)
    shapes = [0.6] * family.numargs
    density = family.pmf if hasattr(family, "pmf") else family.pdf
    ours = families._STANDARD_LOG_DENSITIES[kind](z, *shapes)
    np.testing.assert_allclose(ours, np.log(density(z, *shapes)))


@pytest.mark.parametrize(("kind", "centre"), [(np.float32, 0.2), (np.float32, 70.2), (float, 1e6)])
@pytest.mark.parametrize("family", [stats.norm, stats.logistic])
def test_rounded_parameters_keep_a_tie(family, kind, centre):
    means = (centre + np.array([[-0.1, 0.1, 0.15]]) + 0.1).astype(kind)
    problem = ContinuousProblem(family(means), family(np.array([centre + 0.1], kind)))
    assert problem.optimal.tolist() == [0, 1]


def test_leaving_agents_out_changes_the_objective():
    np.testing.assert_allclose(NORMAL.without([1, 2]).objective, MEANS[0] ** 2 / 8, atol=1e-15)
    assert NORMAL.optimal.tolist() == [0]


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("name", "shapes"),
    [("laplace", []), ("t", [3]), ("gamma", [2]), ("beta", [2, 3]), ("rice", [1]), ("expon", [])],
)
def test_evidence_is_scipys_log_density(name, shapes, shared):
    rng = np.random.default_rng(0)
    shapes = [each if shared else each + rng.random((2, 3)) for each in shapes]
    models = getattr(stats, name)(*shapes, loc=-rng.random((2, 3)), scale=3 + rng.random((2, 3)))
    seen = rng.random((5, 2))
    setting = ContinuousProblem(models), Network.path(2), cbl.LogLinear()
    found = [state.G for state in cbl.trace(*setting, observations=seen)]
    np.testing.assert_allclose(found, models.logpdf(seen[..., None]), rtol=1e-13)
