"""What `cbl.check` returns."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbl.paper.listing import Listing

SATISFIED, VIOLATED, NOT_APPLICABLE = "satisfied", "violated", "not applicable"


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    status: str
    detail: str
    vector: np.ndarray | None = field(default=None, compare=False)  # one that shows a violation

    @classmethod
    def of(cls, id: str, title: str, holds: Any, detail: str) -> "Check":
        return cls(id, title, SATISFIED if holds else VIOLATED, _sentence(detail))

    @classmethod
    def skipped(cls, id: str, title: str, reason: str) -> "Check":
        return cls(id, title, NOT_APPLICABLE, _sentence(reason))

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"vector": None if self.vector is None else self.vector.tolist()}

    def __repr__(self) -> str:
        return f"<{self.id}: {self.status}. {self.detail}>"


def _sentence(text: str) -> str:
    first = text[0].upper() if text[0].isascii() else text[0]  # γ is not Γ
    return f"{first}{text[1:].rstrip('.')}."


class Checks(Listing[Check]):
    columns = ("id", "status", "title", "detail")

    @property
    def violated(self) -> list[Check]:
        return [each for each in self if each.status == VIOLATED]

    def summary(self) -> str:
        counts = Counter(each.status for each in self)
        statuses = (SATISFIED, VIOLATED, NOT_APPLICABLE)
        return ", ".join(f"{counts[status]} {status}" for status in statuses) + "."
