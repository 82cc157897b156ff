"""The frame round an operator's bytes, by which an agent tells whose message it is, and which."""

import struct
import zlib
from typing import NamedTuple

from cbl.compress import MessageError

VERSION = 1
_WORD = struct.Struct(">I")  # the length in front, and the checksum behind
_HEADER = struct.Struct(">BIIIII")  # the version, and the numbers of a Frame
OVERHEAD = _HEADER.size + 2 * _WORD.size


class DeliveryError(MessageError):
    """A message that an agent refused, or is still waiting for. The agent is as it was.

    Attributes:
        fault: "lost", "repeated", "reordered", "foreign", "truncated" or "corrupted".
        detail: What happened.
        sender: The number of the agent concerned, if that can be known.

    Example:
        >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
        >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
        >>> try:
        ...     a.receive(b.observe(0)[:-1])
        ... except cbl.deploy.DeliveryError as error:
        ...     print(error.fault)
        truncated
    """

    def __init__(self, fault: str, detail: str, sender: int | None = None) -> None:
        super().__init__(fault, detail, sender)
        self.fault, self.detail, self.sender = fault, detail, sender

    def __str__(self) -> str:
        return f"{self.fault} message: {self.detail}"


class Frame(NamedTuple):
    run: int  # the tag of the run's name and seed
    rule: int  # the tag of the rule and m
    sender: int
    serial: int  # 1 for a sender's first message
    history: int  # the CRC-32 of all its payloads so far, this one included
    payload: bytes

    def to_bytes(self) -> bytes:
        body = _HEADER.pack(VERSION, *self[:-1]) + self.payload
        return _WORD.pack(OVERHEAD + len(self.payload)) + body + _WORD.pack(zlib.crc32(body))

    @classmethod
    def from_bytes(cls, data: bytes) -> Frame:
        if len(data) < OVERHEAD:
            raise DeliveryError("truncated", f"{len(data)} bytes, and a frame has {OVERHEAD}")
        (length,), body = _WORD.unpack_from(data), data[_WORD.size : -_WORD.size]
        version, *numbers = _HEADER.unpack_from(body)
        if not data.endswith(_WORD.pack(zlib.crc32(body))):
            if version == VERSION and len(data) < length:
                raise DeliveryError("truncated", f"{len(data)} of its {length} bytes came")
            raise DeliveryError("corrupted", "its checksum is wrong")
        if len(data) != length:
            raise DeliveryError("corrupted", f"it has {len(data)} bytes, but says {length}")
        if version != VERSION:
            raise DeliveryError("foreign", f"its frame has version {version}, not {VERSION}")
        return cls._make([*numbers, body[_HEADER.size :]])


def tag(text: str) -> int:
    return zlib.crc32(text.encode())
