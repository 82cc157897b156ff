"""An agent's state in a file: NPZ, with a JSON header and three arrays, and no pickle."""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cbl.files.atomic import replacing

FORMAT, VERSION = "cbl-agent", 2
_ARRAYS = ("state", "evidence", "copies")
_DAMAGE = ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error


@dataclass(frozen=True)
class Saved:
    identity: dict[str, Any]  # what the agent that restores it must have been built with
    run: str
    rounds: int
    steps: int
    bits: int
    bytes_sent: int
    sent: list[bytes]  # its latest frames
    held: list[bytes]  # neighbours' frames that no step has used yet, each sender's in order
    histories: list[int]  # of the latest frame from each agent in its row of A, by rising number
    used: list[int]  # the serial of the latest frame that a step has used, for each neighbour
    state: np.ndarray  # [slot, hypothesis]
    evidence: np.ndarray  # the sum of the log-likelihoods that no step has used yet
    copies: np.ndarray  # [neighbour, row, hypothesis], or empty if the rule keeps none

    def write(self, path: str | Path) -> None:
        header: dict[str, Any] = {"format": FORMAT, "version": VERSION} | asdict(self)
        arrays = {name: header.pop(name) for name in _ARRAYS}
        text = json.dumps(header, default=bytes.hex)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, header=np.bytes_(text), **arrays)

    @classmethod
    def read(cls, path: str | Path) -> Saved:
        with Path(path).open("rb") as file:
            try:
                archive = np.lib.npyio.NpzFile(file)
                header = json.loads(archive["header"].item())
                kind, version = header.pop("format"), header.pop("version")
                if kind == FORMAT and version in (1, VERSION):
                    for name in ("sent", "held"):
                        header[name] = [bytes.fromhex(frame) for frame in header[name]]
                    if version == 1:  # its rules use every frame, and keep no copies
                        header["used"] = [header["steps"]] * (len(header["histories"]) - 1)
                        header["copies"] = np.zeros((0, 2, 0))
                    arrays = {name: archive[name] for name in _ARRAYS if name not in header}
                    return cls(**header | arrays)
            except (*_DAMAGE, OSError) as error:
                raise ValueError(f"{path} is not a saved agent, or is damaged: {error}") from None
        raise ValueError(
            f"{path} has the format {kind}, version {version}; "
            f"this release reads {FORMAT} up to version {VERSION}"
        )
