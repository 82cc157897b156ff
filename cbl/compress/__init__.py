"""Compression operators, one a file: Q, its ω, its bits and its bytes."""

from pkgutil import resolve_name

from cbl.compress.base import MessageError, Operator
from cbl.compress.full import Full
from cbl.compress.qsgd import QSGD, DeterministicQSGD, NearestQSGD
from cbl.compress.rand_k import RandK
from cbl.compress.rms import RMSQuantiser
from cbl.compress.sign import ScaledSign
from cbl.compress.top_k import TopK
from cbl.registry import OPERATOR_FORMS, OPERATORS


def parse(label: str) -> Operator:
    """The operator that a label such as top:20, rand:5% or qsgd:2 names."""
    name, *parts = label.strip().lower().split(":")
    for place, forms in OPERATORS.items():
        for own, *keys in (form.lower().split(":") for form in forms):
            if (own, [key[-1:] == "%" for key in keys]) == (name, [p[-1:] == "%" for p in parts]):
                try:
                    keywords = dict(map(_keyword, keys, parts, strict=True))
                    return resolve_name(f"cbl.compress.{place}")(**keywords)
                except ValueError as error:
                    raise ValueError(
                        f"bad operator {label!r}: {error}. The forms are {OPERATOR_FORMS}"
                    ) from None
    raise ValueError(f"unknown operator {label!r}. The forms are {OPERATOR_FORMS}")


def _keyword(key: str, text: str) -> tuple[str, float]:
    if key == "p%":
        return "ratio", float(text[:-1] + "e-2")
    return key, int(text) if text.isdecimal() else float(text)
