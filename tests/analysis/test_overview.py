import json
import re

import pytest

import cbl
import theory

NETWORK, PROBLEM = cbl.Network.ring(16), cbl.Problem.random(16, 20)
SMALL = ("--network", "ring:16", "--hypotheses", 20)
RULE = cbl.CompressedBeliefs(cbl.TopK(1))


def answers(cli, *arguments):
    out = cli("bounds", *SMALL, "--rounds", 5, "--json", *arguments)[1]
    return {each["source"]: each for each in json.loads(out)["overview"]}


def test_bounds_opens_with_five_answers(cli):
    found, setting = answers(cli, "--until", 1e-6), (PROBLEM, NETWORK, RULE)
    at = cbl.bounds(*setting, rounds=1).setting | {"epsilon": 1e-6}
    eq6 = [constants(**at).eq6 for constants in (theory.paper_constants, theory.sharp_constants)]
    own = [ask(*setting, until=1e-6).rounds for ask in (cbl.certify, cbl.predict, cbl.run)]
    assert [each["rounds"] for each in found.values()] == pytest.approx(eq6 + own)
    out = cli("bounds", *SMALL, "--rounds", 5)[1]
    assert re.findall(r"^  (\w+)", out, re.M)[:5] == list(found)


def test_each_answer_has_its_own_step_or_a_reason(cli):
    found = answers(cli, "--gamma", 1, "--centre")
    assert found["certified"]["rounds"] and found["certified"]["gamma"] < 0.05
    notes = [each["note"] for each in found.values() if each["rounds"] is None]
    assert re.search("centring.*validated.*diverged", " ".join(notes))


@pytest.mark.parametrize("links", [("--loss", 0.1), ("--schedule", "ring:16,path:16")])
def test_where_links_fail_no_bound_applies(cli, links):
    arguments = *SMALL[0 if "--loss" in links else 2 :], *links, "--rule", "compressed"
    code, _, err = cli("bounds", *arguments)
    assert code == 2 and "do not apply where links fail" in err


def test_run_says_what_a_better_step_would_save(cli):
    out = cli("run", *SMALL)[1]
    gamma, percent = re.search(r"At γ = ([\d.]+), .* (\d+)% fewer", out).groups()
    slow, fast = (
        sum(cbl.run(PROBLEM, NETWORK, rule, until=1e-8, seed=s).rounds for s in range(15))
        for rule in (RULE, RULE.at_step(float(gamma)))
    )
    assert 1 - fast / slow == pytest.approx(int(percent) / 100, abs=0.1)


@pytest.mark.parametrize(
    "arguments",
    [
        ("--gamma", 0.02),
        ("--rounds", 10),
        ("--compress", "full"),
        ("--compress", "sign"),
        ("--rule", "batched"),
        ("--normalise",),
        ("--json",),
    ],
)
def test_run_gives_no_advice_where_it_has_none(cli, arguments):
    code, out, _ = cli("run", *SMALL, *arguments)
    assert code == 0 and "predicted" not in out
