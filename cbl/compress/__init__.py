"""Compression operators, one a file: Q, its ω, its bits and its bytes."""

from typing import Any

from cbl.compress.base import MessageError, Operator
from cbl.compress.full import Full
from cbl.compress.qsgd import QSGD, DeterministicQSGD, NearestQSGD
from cbl.compress.rand_k import RandK
from cbl.compress.rms import RMSQuantiser
from cbl.compress.sign import ScaledSign
from cbl.compress.top_k import TopK

__all__ = [
    "QSGD",
    "DeterministicQSGD",
    "Full",
    "MessageError",
    "NearestQSGD",
    "Operator",
    "RMSQuantiser",
    "RandK",
    "ScaledSign",
    "TopK",
    "parse",
]

FORMS = (
    "top:K, top:P%, top:K:VALUE_BITS, rand:K, rand:P%, qsgd:BITS, nqsgd:BITS, dqsgd:BITS, "
    "sign, rms, full"
)


def parse(text: str) -> Operator:
    """The operator that a label such as top:20, rand:5% or qsgd:2 names."""
    try:
        match text.strip().lower().split(":"):
            case ["top", size]:
                return TopK(**_size(size))
            case ["top", size, width]:
                return TopK(**_size(size), value_bits=int(width))
            case ["rand", size]:
                return RandK(**_size(size))
            case ["qsgd", width]:
                return QSGD(int(width))
            case ["nqsgd", width]:
                return NearestQSGD(int(width))
            case ["dqsgd", width]:
                return DeterministicQSGD(int(width))
            case ["sign"]:
                return ScaledSign()
            case ["rms"]:
                return RMSQuantiser()
            case ["full"]:
                return Full()
    except ValueError as error:
        raise ValueError(f"bad operator {text!r}: {error}. The forms are {FORMS}") from None
    raise ValueError(f"unknown operator {text!r}. The forms are {FORMS}")


def _size(text: str) -> dict[str, Any]:
    return {"ratio": float(text[:-1] + "e-2")} if text.endswith("%") else {"k": int(text)}
