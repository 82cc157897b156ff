import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import cbl
import theory

NETWORK, PROBLEM = cbl.Network.ring(6), cbl.Problem.random(6, 10, signals=4)
RULE = cbl.CompressedBeliefs(cbl.TopK(2))
SMALL = ("--network", "ring:6", "--hypotheses", 10, "--rounds", 20)


def table(rule=RULE, problem=PROBLEM, network=NETWORK, rounds=30):
    return cbl.bounds(problem, network, rule, rounds=rounds).table().set_index("statement")


@pytest.mark.parametrize(
    ("side", "constants"),
    [("printed", theory.paper_constants), ("sharper", theory.sharp_constants)],
)
def test_each_bound_is_measured_at_its_own_step(side, constants):
    spectrum = {"delta": NETWORK.delta, "beta": NETWORK.beta}
    c = constants(n=6, m=10, **spectrum, omega=0.2, alpha=PROBLEM.alpha, c1=PROBLEM.gap)
    found = table().filter(like=side).rename(columns=lambda name: name.removeprefix(f"{side}_"))
    assert found["gamma"].tolist() == pytest.approx([c.gamma] * 4)
    assert found["bound"].drop("Lemma 2").tolist() == pytest.approx([c.R, c.G1, c.C2])

    rules = replace(RULE, gamma=c.gamma), cbl.LogLinear(c.gamma)
    Y, N = (np.array([s.Y for s in cbl.trace(PROBLEM, NETWORK, r, rounds=30)]) for r in rules)
    increments = np.linalg.norm(np.diff([PROBLEM.log_prior, *N], axis=0), axis=(1, 2))
    log_beliefs = Y - np.logaddexp.reduce(Y, axis=2, keepdims=True)
    offsets = log_beliefs[..., PROBLEM.gaps > 0].max(axis=(1, 2)) + np.arange(1, 31) * c.C1 / 2
    expected = [increments.max(), abs(Y - N).max(), offsets.max()]
    assert found["measured"].drop("Lemma 2").tolist() == pytest.approx(expected, rel=1e-6)
    assert (found["slack"] == found["bound"] / found["measured"]).all()
    assert found["vacuous"].tolist() == [side == "printed", False, True, True]


def test_theorem_2_stops_being_vacuous_in_a_long_enough_run():
    problem = cbl.Problem([[[0.8, 0.2], [0.2, 0.8]]] * 2, [[0.9, 0.1]] * 2)
    rule = cbl.CompressedBeliefs(cbl.Full(), 0.1)
    row = table(rule, problem, cbl.Network.complete(2), rounds=300).loc["Theorem 2"]
    assert row.printed_vacuous and not row.sharper_vacuous
    assert row.sharper_measured < 0 < row.sharper_bound


@pytest.mark.parametrize("operator", [cbl.RandK(1), cbl.RandK(9), cbl.QSGD(2), cbl.Full()])
def test_chance_and_rounding_raise_no_false_alarm(operator):
    found = table(cbl.CompressedBeliefs(operator), rounds=100)
    for side in ("printed", "sharper"):
        assert (found[f"{side}_measured"] <= found[f"{side}_bound"]).all()


def test_the_rules_own_step_is_used_if_it_meets_the_conditions():
    assert table(replace(RULE, gamma=0.001)).sharper_gamma.tolist() == [0.001] * 4
    assert "ω/8β" in table(replace(RULE, gamma=0.025)).note["Lemma 2"]
    found = cbl.bounds(PROBLEM, NETWORK, replace(RULE, gamma=0.5), rounds=5)
    assert found.sharper.gamma == found.sharper.constants["gamma_dagger"]
    assert "own γ = 0.5" in repr(found)


def test_centring_has_sharper_bounds_only():
    found = table(replace(RULE, centre=True))
    assert found.printed_bound.isna().all() and found.note.str.contains("centring").all()
    assert found.sharper_bound["Lemma 1"] < table().sharper_bound["Lemma 1"]
    assert (found.sharper_measured <= found.sharper_bound).all()


@pytest.mark.parametrize(
    "rule",
    [replace(RULE, normalise=True), replace(RULE, period=5), cbl.BatchedGossip(5), cbl.LogLinear()],
)
def test_another_rule_is_refused(rule):
    with pytest.raises(ValueError, match="no bound can be quoted"):
        cbl.bounds(PROBLEM, NETWORK, rule)


def test_problems_outside_the_assumptions():
    models = stats.norm(np.tile(np.arange(10.0), (6, 1)))
    dense = cbl.ContinuousProblem(models, truth=stats.norm(np.zeros(6)))
    for problem, reason in (
        (dense, "can exceed 1"),
        (cbl.Problem(PROBLEM.likelihoods), "no truth"),
    ):
        found = cbl.bounds(problem, NETWORK, RULE)
        assert not found.applies and found.table().note.str.match(f"does not apply.*{reason}").all()
        assert "does not apply" in found._repr_html_()
        with pytest.raises(ValueError, match=reason):
            found.plot()


def test_the_lemmas_apply_when_every_hypothesis_is_optimal():
    found = table(problem=cbl.Problem(np.full((6, 10, 2), 0.5), np.full((6, 2), 0.5)))
    assert found.printed_bound.isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize("options", [{"rounds": 0}, {"rounds": 10**9}, {"rho": 1}, {"seed": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cbl.bounds(PROBLEM, NETWORK, RULE, **options)


def test_the_pictures_hold_the_bounds():
    found = cbl.bounds(PROBLEM, NETWORK, RULE, rounds=10)
    omega, C2 = found.plot().axes[2].lines[0].get_data()
    assert np.exp(np.interp(np.log(0.2), np.log(omega), np.log(C2))) == pytest.approx(
        found.printed.constants["C2"], rel=1e-3
    )
    bound, measured = found.plot_rounds().axes[0].lines[:2]
    assert bound.get_ydata()[0] == found.printed.constants["R"]
    assert measured.get_ydata().max() == found.table().printed_measured[0]


@pytest.mark.parametrize("network", [cbl.Network.complete(2), cbl.Network.complete(7)])
def test_the_plot_reaches_the_edge_of_the_domain(network):
    found = cbl.bounds(cbl.Problem.random(network.agents, 4), network, RULE, rounds=1)
    assert found.plot().axes[3].lines[0].get_xdata().max() == pytest.approx(1)


def test_the_command(cli, tmp_path):
    code, out, _ = cli("bounds", *SMALL, "--compress", "top:2")
    assert code == 0 and all(word in out for word in ("printed", "sharper", "vacuous", "Theorem 2"))
    files = tmp_path / "a.PNG", tmp_path / "b.pdf"
    pictures = "--plot", files[0], "--plot-rounds", files[1]
    code, out, _ = cli("bounds", *SMALL, "--compress", "full", "--json", *pictures)
    assert code == 0 and json.loads(out)["statements"][2]["sharper"]["bound"] == 0
    assert [file.read_bytes()[1:4] for file in files] == [b"PNG", b"PDF"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--rule", "batched"), "another rule"),
        (("--period", 3), "period of 3"),
        (("--normalise",), "normalise"),
        (("--plot", "a.txt"), "must end in"),
        (("--plot", "missing/a.png"), "there is no folder"),
    ],
)
def test_the_command_refuses(cli, arguments, message):
    code, out, err = cli("bounds", *SMALL, *arguments)
    assert (code, out) == (2, "") and message in err
