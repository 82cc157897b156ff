import json
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest

import cbl
from cbl.analysis.omega import attack

NETWORK, PROBLEM = cbl.Network.ring(6), cbl.Problem.random(6, 10, signals=4)
RULE = cbl.CompressedBeliefs(cbl.TopK(2))
SMALL = ("--network", "ring:6", "--hypotheses", 10, "--rounds", 20)


@dataclass
class Own(cbl.Operator):
    function: object
    ratio: float
    deterministic: bool = True

    def compress(self, x, rng):
        return self.function(x, rng)

    def omega(self, m):
        return self.ratio

    def bits(self, m):
        return m


def statuses(rule=RULE, problem=PROBLEM, **options):
    checks = cbl.check(problem, NETWORK, rule, **{"rounds": 20} | options)
    return {each.id: each.status for each in checks}


def having(status, found):
    return {id for id in found if found[id] == status}


def test_the_papers_rule_satisfies_all_that_says_anything():
    found = statuses()
    assert having("not applicable", found) == {"theorem-2", "theorem-2-sharper"}
    assert not having("violated", found)


@pytest.mark.parametrize(
    "operator",
    [
        *(cbl.RandK(1), cbl.RandK(10), cbl.QSGD(2), cbl.QSGD(52), cbl.DeterministicQSGD(2)),
        *(cbl.Full(), cbl.ScaledSign(), cbl.RMSQuantiser(), cbl.TopK(10, value_bits=40)),
        Own(lambda x, rng: x * (rng.random() < 0.3), 0.3, deterministic=False),
    ],
    ids=lambda operator: operator.label,
)
def test_an_honest_operator_is_not_accused(operator):
    assert not having("violated", statuses(cbl.CompressedBeliefs(operator)))


def test_rand_1_of_many_is_not_accused_for_missing_a_peak():
    assert not attack(cbl.RandK(1), 400).broken


@pytest.mark.parametrize(
    "operator",
    [
        Own(lambda x, rng: cbl.TopK(2)(x), 0.201),
        Own(lambda x, rng: x * (np.arange(x.size) < 9), 0.01),
        Own(lambda x, rng: np.round(x), 0.01),
        Own(lambda x, rng: np.clip(x, -100, 100), 0.5),
        Own(lambda x, rng: x + 1e-9, 0.5),
        Own(lambda x, rng: x.astype(np.float32), 1.0),
    ],
    ids=["top", "first nine", "round", "clip", "Q(0)", "float32"],
)
def test_an_overstated_omega_is_caught_with_its_vector(operator):
    checks = cbl.check(PROBLEM, NETWORK, cbl.CompressedBeliefs(operator, 0.01), rounds=10)
    x = checks["omega"].vector
    assert checks["omega"].status == "violated"
    assert np.square(operator(x) - x).sum() > (1 - operator.ratio) * (x @ x)
    assert checks["lemma-3"].status == checks["step-size"].status == "not applicable"


@pytest.mark.parametrize(
    "operator",
    [
        Own(lambda x, rng: x * (rng.random(x.size) < 0.2), 0.25, deterministic=False),
        Own(lambda x, rng: 5 * x * (rng.random(x.size) < 0.2), 0.2, deterministic=False),
    ],
    ids=["optimistic", "rescaled"],
)
def test_a_random_operator_is_caught_too(operator):
    found = attack(operator, 10)
    errors = [np.square(operator(found.vector, seed) - found.vector).sum() for seed in range(2000)]
    assert found.broken and np.mean(errors) > found.allowed * (found.vector @ found.vector)


def test_a_step_above_the_threshold():
    assert statuses(replace(RULE, gamma=0.2))["step-size"] == "not applicable"
    found = statuses(cbl.CompressedBeliefs(cbl.RandK(1), 1.0), rounds=400)
    assert having("violated", found) == {"step-size"}


def test_other_rules_get_only_what_applies():
    always = {"assumption-1", "omega"}
    identities = {f"identity-{name}" for name in ("mean", "recursion", "contraction", "sparsity")}
    for rule, satisfied in [
        (cbl.BatchedGossip(5), always),
        (replace(RULE, normalise=True), always),
        (replace(RULE, period=3), always | identities),
        (cbl.LogLinear(), {"assumption-1"}),
    ]:
        found = statuses(rule)
        assert having("satisfied", found) == satisfied and not having("violated", found)


def test_recorded_observations_stand_in_for_a_truth():
    problem = cbl.Problem(PROBLEM.likelihoods)
    assert having("satisfied", statuses(problem=problem)) == {"omega"}
    signals = np.random.default_rng(0).integers(-1, 4, (7, 6))
    found = statuses(problem=problem, observations=signals)
    assert (found["identity-recursion"], found["lemma-1"]) == ("satisfied", "not applicable")


def test_agents_are_matched_by_name():
    names, rng = list("abcdef"), np.random.default_rng(0)
    arrays = PROBLEM.likelihoods, PROBLEM.truth, rng.dirichlet(np.ones(10), 6)
    network = cbl.Network.from_matrix(cbl.Network.path(6).matrix, names)
    order = rng.permutation(6)
    shuffled = cbl.Problem(*(x[order] for x in arrays), agent_names=[names[i] for i in order])
    found = [cbl.check(each, network, RULE, rounds=10) for each in (cbl.Problem(*arrays), shuffled)]
    assert found[0] == found[1] and not found[1].violated


def test_the_command_loads_a_users_operator(cli, tmp_path, monkeypatch):
    assert cli("check", *SMALL)[0] == 0
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_boastful_operator.py").write_text(
        "import cbl\n"
        "class Half(cbl.Operator):\n"
        "    deterministic = True\n"
        "    def compress(self, x, rng): return x / 2\n"
        "    def omega(self, m): return 0.8\n"
        "    def bits(self, m): return m\n"
    )
    code, out, _ = cli("check", *SMALL, "--operator", "my_boastful_operator:Half", "--json")
    (omega,) = [each for each in json.loads(out) if each["id"] == "omega"]
    assert (code, omega["status"], len(omega["vector"])) == (1, "violated", 10)
    for arguments, message in [
        (("my_boastful_operator:Whole",), "cannot load"),
        (("my_boastful_operator:cbl",), "not a cbl.Operator"),
        (("cbl:Full", "--compress", "full"), "not both"),
        (("cbl:Full", "--rule", "log-linear"), "takes no operator"),
    ]:
        code, _, err = cli("check", *SMALL, "--operator", *arguments)
        assert code == 2 and message in err


def test_beyond_the_papers_networks_it_checks_what_still_holds():
    cycle = cbl.Network.from_matrix((np.eye(6) + np.roll(np.eye(6), 1, axis=1)) / 2)
    problem, lossy = cbl.Problem.random(6, 10), cbl.Network.ring(6).lossy(0.2)
    papers, robust = cbl.CompressedBeliefs(cbl.TopK(2)), cbl.RobustBeliefs(cbl.TopK(2))
    for network, rule in ((cycle, papers), (cycle, robust), (lossy, robust)):
        found = cbl.check(problem, network, rule, rounds=20)
        reason = "directed" if network.directed else "links fail"
        assert (found["identity-recursion"].status == "satisfied") == (rule is papers)
        assert found["omega"].status == "satisfied" and reason in found["lemma-1"].detail
        assert found["step-size"].status == "not applicable"
        with pytest.raises(ValueError, match=reason):
            cbl.bounds(problem, network, rule)
    with pytest.raises(ValueError, match="use RobustBeliefs"):
        cbl.check(problem, lossy, papers)
