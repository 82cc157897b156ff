import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sympy
from latex2mathml.converter import convert

import cbl
from cbl.paper.claims import entries, ledger, outcomes
from cbl.paper.claims.constants import WORKED
from theory import symbolic

IDS = [each.id for each in entries()]
FALSE_AS_PRINTED = {
    *("lemma-2", "max-uv", "theorem-2", "corollary-2", "eq-6"),
    *("spectral-gap", "eq-25", "eq-13-inner"),
}


@pytest.fixture
def command(cli):
    return partial(cli, "verify")


@pytest.mark.filterwarnings("error")
def test_every_verdict_is_the_one_on_record(command):
    code, out, _ = command("--json")
    found = {each["id"]: each for each in json.loads(out)}
    assert [each for each in found.values() if each["verdict"] != each["recorded"]] == []
    assert code == 0 and list(found) == IDS
    for id in FALSE_AS_PRINTED:
        assert found[id]["verdict"] == "refuted" and found[id]["meaning"]
        assert IDS[IDS.index(id) + 1] == f"{id}-repaired"
        assert found[f"{id}-repaired"]["verdict"] in ("proved", "holds")
    refuted = {id for id, each in found.items() if each["verdict"] == "refuted"}
    assert {id for id in refuted if found[id]["source"] == "paper"} == FALSE_AS_PRINTED
    assert found["remark-1"]["verdict"] == "proved"
    assert all(each["inputs"] for each in found.values() if each["verdict"] == "holds")
    assert "310114220641/310115334400" in found["lemma-2"]["evidence"]
    assert "path:9, ring:17, torus:121" in found["lemma-2"]["evidence"]
    assert "3850/9" in found["remark-1-midpoint"]["evidence"]


def test_faults_are_counted_once_and_only_against_the_paper():
    found = cbl.verify("lemma-2", "max-uv", "max-uv-repaired", "eq-25", "lemma-1-densities")
    assert [(each.kind, each.refuted, each.repaired) for each in found.errata] == [
        ("fault", ("lemma-2", "max-uv"), ("max-uv-repaired",)),
        ("harmless slip", ("eq-25",), ()),
    ]
    assert found.tally("paper") == {"refuted": 3}
    assert found.tally("package") == {"proved": 1, "refuted": 1}
    assert "1 fault and 1 harmless slip." in found.summary()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"source": "mine"}, "source of new must be"),
        ({"source": "paper", "recorded": "refuted"}, "must name an erratum"),
        ({"erratum": "typo"}, "must name an erratum of errata.py: 'typo'"),
    ],
)
def test_a_badly_entered_claim_is_refused(fields, cause):
    with pytest.raises(ValueError, match=cause):
        ledger.claim(**vars(entries()[0]) | {"id": "new"} | fields)


def test_a_pass_that_tests_nothing_says_so():
    found = cbl.verify("eq-13", "lemma-1")
    assert [each.qualified_verdict for each in found] == ["holds, vacuously", "holds"]
    assert "Vacuous on every input tried: eq-13." in found.summary()


def test_every_numbered_statement_has_an_entry():
    wanted = {f"eq-{number}" for number in (3, 6, 8, 9, *range(12, 27))}
    wanted |= {
        f"{kind}-{number}" for kind in ("lemma", "theorem", "corollary") for number in (1, 2)
    }
    wanted |= {f"table-1-{row}" for row in ("rand-k", "top-k", "qsgd", "full")}
    assert wanted | {"lemma-3", "remark-1"} <= set(IDS)


@pytest.mark.parametrize("entry", entries(), ids=IDS)
def test_an_entry_is_complete_and_its_formula_renders(entry):
    assert all((entry.title, entry.statement, entry.assumptions, entry.method, entry.group))
    assert "$" not in entry.formula
    text = "".join(ElementTree.fromstring(convert(entry.formula)).itertext())
    assert text and "\\" not in text  # an unknown command would be left as text


def test_the_docs_name_only_claims_that_exist():
    kinds = "|".join({id.partition("-")[0] for id in IDS})
    for name in ("ledger.md", "theory.md"):
        page = (Path(__file__).parents[3] / "docs" / name).read_text(encoding="utf-8")
        named = re.findall(rf"`((?:{kinds})-[\w-]+)`", page)
        assert named and set(named) <= set(IDS)


@pytest.mark.parametrize("factor", [sympy.Rational(999, 1000), sympy.Rational(1001, 1000)])
@pytest.mark.parametrize("name", WORKED)
def test_a_wrong_constant_is_caught(name, factor, monkeypatch):
    monkeypatch.setattr(symbolic, name, factor * getattr(symbolic, name))
    (finding,) = cbl.verify("constants")
    assert finding.verdict == "refuted" and f"{name} is" in finding.evidence


@pytest.mark.parametrize(
    ("name", "factor", "id"),
    [
        ("G1", sympy.Rational(72, 73), "constant-g1"),
        ("C2", sympy.Rational(161, 162), "constant-c2"),
        ("T", sympy.Rational(1, 2), "constant-t"),
        ("L", 2, "eq-24"),
        ("U", sympy.Rational(99, 100), "eq-26"),
        ("rate_sharp", sympy.Rational(4, 3), "sharper-contraction"),
        ("gamma_crit", sympy.Rational(6, 5), "sharper-stability"),
        ("kappa", sympy.Rational(1, 2), "sharper-filter-gain"),
        ("G2_sharp", sympy.Rational(1, 2), "sharper-agent-gap"),
    ],
)
def test_a_wrong_constant_breaks_its_own_claim(name, factor, id, monkeypatch, command):
    monkeypatch.setattr(symbolic, name, factor * getattr(symbolic, name))
    code, out, _ = command(id)
    assert code == 1 and f"differ from the record: {id}" in out


def test_a_counterexample_is_computed_and_not_recited(monkeypatch):
    monkeypatch.setattr(symbolic, "eta", symbolic.eta_valid)
    monkeypatch.setattr(symbolic, "rate", symbolic.rate_valid)
    found = cbl.verify("lemma-2", "max-uv", "eq-13-inner")
    assert [each.verdict for each in found] == ["holds", "proved", "holds"]
    assert found.errata == []


def test_a_wrong_slope_is_caught(monkeypatch):
    gaps = cbl.Problem.gaps
    monkeypatch.setattr(cbl.Problem, "gaps", property(lambda self: 1.05 * gaps.fget(self)))
    assert cbl.verify("theorem-1")[0].verdict == "refuted"


@pytest.mark.parametrize(
    ("operator", "id"),
    [
        (cbl.TopK, "table-1-top-k"),
        (cbl.TopK, "omega-top-k-rounded"),
        (cbl.RandK, "table-1-rand-k"),
        (cbl.QSGD, "table-1-qsgd"),
        (cbl.DeterministicQSGD, "remark-1-repaired"),
        (cbl.ScaledSign, "omega-scaled-sign"),
        (cbl.RMSQuantiser, "omega-rms"),
    ],
)
def test_an_overstated_omega_is_caught(operator, id, monkeypatch):
    honest = operator.omega
    monkeypatch.setattr(operator, "omega", lambda self, m: min(1, 1.2 * honest(self, m)))
    assert cbl.verify(id)[0].verdict == "refuted"


def verdict_of(check, monkeypatch):
    monkeypatch.setitem(ledger.ENTRIES, "new", (replace(entries()[0], id="new"), check))
    return cbl.verify("new")["new"]


def test_how_outcomes_combine(monkeypatch):
    proof, passing = outcomes.identity("it", 0), outcomes.at_most("it", [1, 2], 4)
    for pieces, verdict in [
        ([passing, proof], "proved"),
        ([passing, proof.as_step()], "holds"),
        ([proof, passing, outcomes.at_most("it", 5, 4)], "refuted"),
        ([outcomes.at_most("it", float("nan"), 4)], "refuted"),
        ([outcomes.vanishes("it", [0, float("nan")])], "refuted"),
        ([outcomes.identity("it", sympy.Symbol("x", positive=True))], "refuted"),
        ([proof, outcomes.at_most("it", [], 4)], "undecided"),
        ([], "undecided"),
    ]:
        assert verdict_of(lambda pieces=pieces: pieces, monkeypatch).verdict == verdict
    assert (passing.inputs, passing.slack) == (2, 2)


def test_a_check_that_breaks_down_is_undecided(monkeypatch):
    def check():
        yield outcomes.identity("it", 0)
        raise cbl.DivergenceError("the run diverged")

    finding = verdict_of(check, monkeypatch)
    assert finding.verdict == "undecided" and "the run diverged" in finding.evidence


def test_choosing_and_showing_claims():
    found = cbl.verify(["remark-1", "Eq-25"], "remark-1")
    assert [each.id for each in found] == ["remark-1", "eq-25"] and found[1] is found["eq-25"]
    assert "1 proved, 1 refuted" in repr(found) and "<table>" in found._repr_html_()
    assert "τ₂ &gt; 0" in found["eq-25"]._repr_html_()


def test_the_command_explains_lists_and_refuses(command):
    code, out, _ = command("remark-1-midpoint")
    assert code == 0 and all(word in out for word in ("refuted", "3850/9", "meaning"))
    assert [each["id"] for each in json.loads(command("--list", "--json")[1])] == IDS
    code, out, err = command("remark-1", "lemma2")
    assert (code, out) == (2, "") and "unknown claim 'lemma2'; did you mean lemma-2" in err
