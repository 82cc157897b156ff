"""Eight float64 values at a time, as LLVM's portable vectors: right on every processor.

Rows are padded with zeros to a whole number of lanes, so that no loop has a remainder.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its stubs miss that callers leave out the first argument

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_POSITIONS = ir.VectorType(ir.IntType(32), LANES)

# Row b lists the set bits of b, lowest first.
SET_BITS = np.array(
    [sorted(range(LANES), key=lambda j: not b >> j & 1) for b in range(2**LANES)], dtype=np.uint32
).ravel()


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, place: Any, to: Any) -> Any:
    array, index = place
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _llvm(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_POSITIONS, order))


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    return _shuffle(builder, builder.insert_element(empty, value, ir.IntType(32)(0)), [0] * LANES)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _operation(signature: Any, emit: Callable[..., Any]) -> Any:
    """An intrinsic of one or two arguments; emit(builder, *arguments) writes its instructions."""
    typed = signature, lambda _context, builder, _signature, values: emit(builder, *values)
    return intrinsic((lambda _, a: typed) if len(signature.args) == 1 else (lambda _, a, b: typed))


def _across(combine: Callable[..., Any]) -> Any:
    """Reduce the lanes to a number, in an order that is the same on every processor."""

    def emit(builder: Any, vector: Any) -> Any:
        for stride in (4, 2, 1):
            partners = _shuffle(builder, vector, [j ^ stride for j in range(LANES)])
            vector = combine(builder, vector, partners)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _operation(types.float64(_lanes), emit)


def _at_least(builder: Any, a: Any, b: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES))
    return builder.zext(mask, ir.IntType(64))


splat = _operation(_lanes(types.float64), _splat)
add = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fadd)
subtract = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fsub)
multiply = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fmul)
larger = _operation(_lanes(_lanes, _lanes), _larger)
magnitude = _operation(_lanes(_lanes), lambda b, v: _llvm(b, "llvm.fabs.v8f64", _VECTOR, v))
at_least = _operation(types.int64(_lanes, _lanes), _at_least)  # one bit a lane
bit_count = _operation(types.int64(types.int64), ir.IRBuilder.ctpop)
total = _across(ir.IRBuilder.fadd)
largest = _across(_larger)


@intrinsic
def if_at_least(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """In each lane, yes if a ≥ b and otherwise no."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">=", *values[:2]), *values[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), emit


@intrinsic
def load(_: Any, row: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, row, values, _VECTOR), align=8)

    return _lanes(row, types.intp), emit


@intrinsic
def store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, row, values[:2], _VECTOR), align=8)

    return types.void(row, types.intp, _lanes), emit


@intrinsic
def copy_shifted(_: Any, target: Any, to: Any, source: Any, start: Any, shift: Any) -> Any:
    """target[to : to + 8] = source[start : start + 8] + shift, for uint32 arrays."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        read = builder.load(_address(context, builder, source, values[2:4], _POSITIONS), align=4)
        write = _address(context, builder, target, values[:2], _POSITIONS)
        builder.store(builder.add(read, _splat(builder, values[4])), write, align=4)

    return types.void(target, types.intp, source, types.intp, types.uint32), emit


def _prefetch(writing: int) -> Any:
    def typed(_: Any, row: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
            address = _address(context, builder, row, values, ir.IntType(8))
            options = map(ir.IntType(32), (writing, 3, 1))  # into every cache, as data
            _llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *options)

        return types.void(row, types.intp), emit

    return intrinsic(typed)


prefetch, prefetch_to_write = _prefetch(0), _prefetch(1)


@intrinsic
def load_acquire(_: Any, row: Any, place: Any) -> Any:
    """Read a number that another thread writes, and see all that it wrote before."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, row, values, ir.DoubleType())
        return builder.load_atomic(address, "acquire", 8)

    return types.float64(row, types.intp), emit


@intrinsic
def store_release(_: Any, row: Any, place: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, row, values[:2], ir.DoubleType())
        builder.store_atomic(values[2], address, "release", 8)

    return types.void(row, types.intp, types.float64), emit


@intrinsic
def give_way(_: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
    return types.int32(), lambda _context, builder, *_: _llvm(builder, name, ir.IntType(32))
