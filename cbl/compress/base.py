"""What every compression operator Q offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from cbl.compress import interpreted
from cbl.kernel import wire
from cbl.kernel.jit import address
from cbl.kernel.lanes import padded
from cbl.kernel.messages import BITS, METADATA, Mailbox
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.validation import fraction, real_array, whole

FLOAT_BITS = 64  # b in Table I


class MessageError(ValueError):
    """Bytes that cannot be the message that was expected.

    Example:
        >>> cbl.Full().decode(b"short", 1)
        Traceback (most recent call last):
        cbl.compress.base.MessageError: the message is truncated: 5 bytes, not 8
    """


class Operator(ABC):
    """A map Q with E‖Q(x) − x‖² ≤ (1 − ω)‖x‖² (Eq. 2).

    To write your own in plain Python, subclass this and define `compress`, `omega` and `bits`.
    You may also subclass a built-in one, and override only some of them.

    Example:
        >>> class Half(cbl.Operator):
        ...     def compress(self, x, rng): return x / 2
        ...     def omega(self, m): return 0.75
        ...     def bits(self, m): return 64 * m
        >>> Half()([2, -4]).tolist()
        [1.0, -2.0]
    """

    deterministic: ClassVar[bool] = False
    # Q on one padded row, compiled, with the signature `cbl.kernel.messages.OPERATOR`.
    row_function: ClassVar[Any] = None
    is_compiled: ClassVar[bool] = False  # whether that function runs, in place of `compress`
    has_compiled_code: ClassVar[bool] = False  # whether `code` makes its bytes, in place of `pack`

    def __init_subclass__(cls, **options: Any) -> None:
        """What describes an inherited Q says nothing about a `compress` that replaces it."""
        super().__init_subclass__(**options)

        def depth(name: str) -> int:
            holders = (j for j, base in enumerate(cls.__mro__) if name in vars(base))
            return next(holders, len(cls.__mro__))

        kernel, code = depth("row_function"), depth("code")
        cls.is_compiled = cls.row_function is not None and kernel <= depth("compress")
        cls.has_compiled_code = cls.is_compiled and code <= min(depth("pack"), depth("bits"))
        if cls.row_function is not None and not cls.is_compiled:
            for name in ("deterministic", "label"):
                if depth(name) >= kernel:
                    setattr(cls, name, vars(Operator)[name])

    @abstractmethod
    def compress(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Q(x). All its randomness must come from rng, which is seeded by agent and round."""

    @abstractmethod
    def omega(self, m: int) -> float:
        """The ω of Eq. 2 for vectors of length m."""

    @abstractmethod
    def bits(self, m: int) -> int | None:
        """The size of one message, or None if a compiled operator counts each as it goes."""

    def nonzeros(self, m: int) -> int | None:
        """For a sparsifier, the k entries that a message holds."""
        return None

    @property
    def label(self) -> str:
        return type(self).__name__

    def pack(self, q: np.ndarray) -> bytes:
        """The bytes that carry q between real agents: m float64 values, unless you override it."""
        return q.astype(">f8").tobytes()

    def unpack(self, data: bytes, m: int) -> np.ndarray:
        """The inverse of `pack`."""
        _check_length(len(data), 8 * m)
        return np.frombuffer(data, ">f8")

    def __call__(self, x: Any, seed: int = 0) -> np.ndarray:
        """Compress a vector, through the function that the simulator runs.

        Args:
            x: Finite numbers.
            seed: Of a random operator's draws.

        Returns:
            Q(x).

        Example:
            >>> cbl.TopK(1)([1, -5, 3]).tolist()
            [0.0, -5.0, 0.0]
        """
        return self.apply(x, agent_keys(seed, COMPRESSION, 1)[0])[0]

    def encode(self, x: Any, seed: int = 0) -> bytes:
        """Compress a vector to the bytes that real agents send.

        Args:
            x, seed: As in calling the operator.

        Returns:
            Bytes from which `decode` gives exactly Q(x).

        Example:
            >>> len(cbl.QSGD(bits=2).encode(np.arange(400.0)))
            108
        """
        q, metadata = self.apply(x, agent_keys(seed, COMPRESSION, 1)[0])
        return self.encode_rows(q[None], metadata[None])[0]

    def decode(self, data: bytes, m: int) -> np.ndarray:
        """The inverse of `encode`. Bytes that are no message raise a `MessageError`.

        Args:
            data: One message.
            m: The length of the vector.

        Returns:
            Q(x).

        Example:
            >>> cbl.TopK(1).decode(cbl.TopK(1).encode([1, -5, 3]), 3).tolist()
            [0.0, -5.0, 0.0]
        """
        return self.decode_rows([data], whole("m", m))[0]

    def apply(self, x: Any, key: np.uint64) -> tuple[np.ndarray, np.ndarray]:
        """Q(x) with the random stream of this key, and its metadata."""
        x = _vector(x)
        metadata = self.blank_metadata(1, x.size)[0]
        return _applied(*self.executable(x.size), x, key, metadata), metadata

    def blank_metadata(self, agents: int, m: int) -> np.ndarray:
        fraction(f"the ω of {self.label}", self.omega(m))
        metadata = np.zeros((agents, METADATA))
        if (bits := self.bits(m)) is not None or not self.is_compiled:
            metadata[:, BITS] = whole(f"the bits of {self.label}", bits, least=0)
        return metadata

    def settings(self, m: int) -> np.ndarray:
        """The numbers that the row function needs."""
        return np.zeros(0)

    def executable(self, m: int) -> tuple[Any, np.ndarray]:
        """The function that the kernel calls for Q, and its settings."""
        if self.is_compiled:
            return self.row_function, self.settings(m)
        return interpreted.row_function, np.array([interpreted.register(self)], dtype=np.float64)

    def encode_rows(self, rows: np.ndarray, metadata: np.ndarray) -> list[bytes]:
        return [self.pack(q) for q in rows]

    def decode_rows(self, messages: Sequence[bytes], m: int) -> np.ndarray:
        return _finite(np.array([self.unpack(data, m) for data in messages], dtype=np.float64))


class CompiledOperator(Operator):
    """An operator whose Q, encoder and decoder are compiled functions of one row."""

    @property
    @abstractmethod
    def code(self) -> tuple[Any, Any]:
        """Functions with the signatures WRITER and READER of `cbl.kernel.wire`."""

    def compress(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        x, key = _vector(x), rng.integers(2**64, dtype=np.uint64)
        return _applied(self.row_function, self.settings(x.size), x, key, np.zeros(METADATA))

    def encode_rows(self, rows: np.ndarray, metadata: np.ndarray) -> list[bytes]:
        if not self.has_compiled_code:
            return super().encode_rows(rows, metadata)
        count, m = rows.shape
        data = np.zeros(int(metadata[:, BITS].sum()) // 8 + count, np.uint8)
        ends = np.zeros(count, np.int64)
        arguments = np.ascontiguousarray(rows), m, self.settings(m), metadata, data, ends
        wire.write_rows(address(self.code[0], *wire.WRITER), *arguments)
        joined, cuts = data.tobytes(), ends.tolist()
        return [joined[start:end] for start, end in zip([0, *cuts], cuts, strict=False)]

    def decode_rows(self, messages: Sequence[bytes], m: int) -> np.ndarray:
        if not self.has_compiled_code:
            return super().decode_rows(messages, m)
        lengths = np.fromiter(map(len, messages), np.int64)
        if (fixed := self.bits(m)) is not None:
            _check_length(lengths, -(-fixed // 8))
        data = np.frombuffer(bytearray().join(messages), np.uint8)
        rows, bits = np.zeros((len(messages), m)), np.zeros_like(lengths)
        arguments = data, lengths.cumsum(), m, self.settings(m), rows, bits
        wire.read_rows(address(self.code[1], *wire.READER), *arguments)
        if (bits == wire.INVALID).any():
            raise MessageError(f"the bytes are not a message of {self.label} with m = {m}")
        _check_length(lengths, -(-bits // 8))
        return _finite(rows)


def _vector(x: Any) -> np.ndarray:
    x = real_array("x", x, "hypothesis")
    if not (x.size and np.isfinite(x).all()):
        raise ValueError("x must hold at least one number, and no NaN or infinity")
    return x


def _applied(
    function: Any,
    settings: np.ndarray,
    x: np.ndarray,
    key: np.uint64,
    metadata: np.ndarray,
) -> np.ndarray:
    m, row, box = x.size, np.zeros(padded(x.size)), Mailbox.empty(1, x.size)
    row[:m] = x
    box.counts[0] = function(row, m, settings, key, box.indices[0], box.values[0], metadata)
    if function is interpreted.row_function:
        interpreted.complete(box, m, settings, metadata[None])
    return box.dense(slice(1), m)[0]


def _check_length(found: Any, needed: Any) -> None:
    if np.any(found != needed):
        found, needed = np.broadcast_arrays(np.atleast_1d(found), needed)
        j = np.argmax(found != needed)
        fault = "truncated" if found[j] < needed[j] else "oversized"
        raise MessageError(f"the message is {fault}: {found[j]} bytes, not {needed[j]}")


def _finite(rows: np.ndarray) -> np.ndarray:
    if not np.isfinite(rows).all():
        raise MessageError("the message holds NaN or infinity")
    return rows
