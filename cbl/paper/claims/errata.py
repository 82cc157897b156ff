"""What is wrong in the paper. Several entries can fail for one reason, which counts once."""

from dataclasses import dataclass

FAULT, SLIP = "fault", "harmless slip"


@dataclass(frozen=True, kw_only=True)
class Erratum:
    """Entries name it by its id. `Findings.errata` lists it only if one of them is refuted."""

    id: str
    kind: str
    where: str
    printed: str
    repair: str
    effect: str
    refuted: tuple[str, ...] = ()  # the paper's entries that it breaks, as found by a run
    repaired: tuple[str, ...] = ()  # this package's entries that take their place


ERRATA = (
    Erratum(
        id="rate",
        kind=FAULT,
        where="Lemma 2",
        printed="The rate δ²ω/164, which the paper takes from its reference [33], is too fast for "
        "the step γ* on poorly connected networks.",
        repair="Put δ for δ² in the step, or δ³ for δ² in the rate.",
        effect="None on the theorems: their constants hold as printed, by another proof.",
    ),
    Erratum(
        id="union-bound",
        kind=FAULT,
        where="Theorem 2, Corollary 2, Eq. 6",
        printed="T(ρ) covers one wrong hypothesis, and the statement all of them.",
        repair="Put log((m − 1)/ρ)/n for log(1/ρ) in T(ρ).",
        effect="None at the paper's size, for any ρ ≤ 0.94. The counterexample is extreme.",
    ),
    Erratum(
        id="gap-of-b",
        kind=SLIP,
        where="Below Eq. 8",
        printed="B has the spectral gap γδ.",
        repair="At least γδ.",
        effect="None: the proofs need no more.",
    ),
    Erratum(
        id="square",
        kind=SLIP,
        where="Eq. 25",
        printed="The factor 1 + γβ², in the text extraction that we read.",
        repair="(1 + γβ)².",
        effect="None: Eq. 26 has the right factor.",
    ),
)
