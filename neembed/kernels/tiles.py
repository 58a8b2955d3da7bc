"""Sixteen floats as one LLVM vector, usable from Numba with the ordinary arithmetic operators.

A tile is one cache line: one AVX-512 register, two of AVX2 or four of NEON. Every operation here is an IEEE
operation on each lane, or a sum in a fixed order, so that all CPUs give the same bits.

A strip is as many tiles in one vector as suit the CPU's registers. It is only for work in which lanes never meet, so
that its length cannot change the bits. The functions named `..._like` take their length from a tile or a strip.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

_CPU_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES  # type: ignore[attr-defined]
STRIP_LANES = 4 * LANES if "+avx512f" in _CPU_FEATURES else LANES  # four strips take half of the registers

Tile = Any  # for annotations: tiles and strips exist only inside compiled code

intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic  # callers leave out the first argument

_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(_I32, LANES)


def padded(width: int) -> int:
    """The width rounded up to whole tiles."""
    return -(-width // LANES) * LANES


def zero_rows(count: int, width: int) -> np.ndarray:
    """A matrix of zeros whose rows are whole tiles, each on its own cache line."""
    size = count * padded(width)
    floats = np.zeros(size + LANES, np.float32)
    start = -floats.ctypes.data // 4 % LANES
    return floats[start : start + size].reshape(count, padded(width))


def aligned(rows: np.ndarray, *, copy: bool = False) -> np.ndarray:
    """Padded rows as `zero_rows` would hold them. Arrays that come over the network may be unaligned or read-only."""
    if not copy and rows.flags.writeable and rows.ctypes.data % (4 * LANES) == 0:
        return rows
    result = zero_rows(*rows.shape)
    result[:] = rows
    return result


class _TileType(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(f"neembed.Tile{lanes}")
        self.lanes = lanes


@register_model(_TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(ir.FloatType(), numba_type.lanes))


_TILE, _STRIP = _TileType(LANES), _TileType(STRIP_LANES)


def _lanewise(result: Any, arguments: Iterable[Any], build: Callable[..., Any]) -> tuple[Any, Any]:
    """An intrinsic's signature and code, for one that needs only a builder and its arguments' values."""
    return result(*arguments), lambda _context, builder, _signature, values: build(builder, *values)


def _addressed(result: Any, array: Any, more: Iterable[Any], build: Callable[..., Any]) -> tuple[Any, Any]:
    """The same for one that starts (array, at), where `at` counts elements from the start of a C array."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return build(builder, builder.gep(data, [values[1]]), *values[2:])

    return result(array, types.int64, *more), emit


def _shuffle(builder: Any, left: Any, right: Any, lanes: Iterable[int]) -> Any:
    picks = list(lanes)
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def _write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)


def _read(builder: Any, address: Any, vector_type: Any) -> Any:
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=4)


def _broadcast(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined), scalar, _I32(0))
    return _shuffle(builder, first, first, [0] * lanes)


def _sum_by_halves(builder: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) > 0:
        vector = builder.fadd(*(_shuffle(builder, vector, vector, range(low, low + half)) for low in (0, half)))
    return builder.extract_element(vector, _I32(0))


def _fetch_line(builder: Any, address: Any) -> None:
    """To the L2 cache, which can wait for more lines at once than the L1 can."""
    line = builder.bitcast(address, ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _I32(0), _I32(2), _I32(1))  # read, level, data


@intrinsic
def load(_typing: Any, array: Any, at: Any) -> Any:
    return _addressed(_TILE, array, (), lambda builder, address: _read(builder, address, _FLOATS))


@intrinsic
def load_bytes(_typing: Any, array: Any, at: Any) -> Any:
    """A tile's worth of an int8 array, as floats."""

    def build(builder: Any, address: Any) -> Any:
        pointer = builder.bitcast(address, ir.VectorType(ir.IntType(8), LANES).as_pointer())
        return builder.sitofp(builder.load(pointer, align=1), _FLOATS)

    return _addressed(_TILE, array, (), build)


@intrinsic
def store(_typing: Any, array: Any, at: Any, tile: Any) -> Any:
    return _addressed(types.void, array, (tile,), _write)


@intrinsic
def prefetch(_typing: Any, array: Any, at: Any) -> Any:
    return _addressed(types.void, array, (), _fetch_line)


@intrinsic
def zero_strip(_typing: Any) -> Any:
    return _lanewise(_STRIP, (), lambda _builder: ir.VectorType(ir.FloatType(), STRIP_LANES)(None))


@intrinsic
def load_like(_typing: Any, array: Any, at: Any, like: Any) -> Any:
    return _addressed(like, array, (like,), lambda builder, address, model: _read(builder, address, model.type))


@intrinsic
def prefetch_like(_typing: Any, array: Any, at: Any, like: Any) -> Any:
    def build(builder: Any, address: Any, _model: Any) -> None:
        for lane in range(0, like.lanes, LANES):
            _fetch_line(builder, builder.gep(address, [_I32(lane)]))

    return _addressed(types.void, array, (like,), build)


@intrinsic
def splat_like(_typing: Any, value: Any, like: Any) -> Any:
    return _lanewise(like, (types.float32, like), lambda builder, scalar, _: _broadcast(builder, scalar, like.lanes))


@intrinsic
def equal_lanes(_typing: Any, array: Any, at: Any, value: Any) -> Any:
    """1 where a tile's worth of an int32 array equals the value, and 0 elsewhere."""

    def build(builder: Any, address: Any, wanted: Any) -> Any:
        equal = builder.icmp_signed("==", _read(builder, address, _INTEGERS), _broadcast(builder, wanted))
        return builder.select(equal, _FLOATS([1.0] * LANES), _FLOATS([0.0] * LANES))

    return _addressed(_TILE, array, (types.int32,), build)


@intrinsic
def store_totals(_typing: Any, array: Any, at: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """Write each of four tiles' sum. Adding all four at once takes a third of the shuffles."""

    def add_picks(builder: Any, left: Any, right: Any, lanes: list[int], gap: int) -> Any:
        partners = [lane + gap for lane in lanes]
        return builder.fadd(_shuffle(builder, left, right, lanes), _shuffle(builder, left, right, partners))

    def build(builder: Any, address: Any, *tiles: Any) -> None:
        a, b, c, d = (add_picks(builder, tile, tile, list(range(8)), 8) for tile in tiles)
        interleave = [0, 8, 1, 9, 4, 12, 5, 13]
        ab, cd = add_picks(builder, a, b, interleave, 2), add_picks(builder, c, d, interleave, 2)
        twice = add_picks(builder, ab, cd, [0, 1, 8, 9, 4, 5, 12, 13], 2)
        _write(builder, address, add_picks(builder, twice, twice, [0, 1, 2, 3], 4))

    return _addressed(types.void, array, (_TILE,) * 4, build)


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    return _lanewise(_TILE, (types.float32,), _broadcast)


@intrinsic
def fma(_typing: Any, left: Any, right: Any, base: Any) -> Any:
    """left * right + base, rounded once."""
    name = f"llvm.fma.v{base.lanes}f32"
    return _lanewise(base, (base,) * 3, lambda builder, *tiles: _call(builder, name, tiles[0].type, *tiles))


@intrinsic
def square_root(_typing: Any, tile: Any) -> Any:
    return _lanewise(_TILE, (_TILE,), lambda builder, values: _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, values))


@intrinsic
def clamp(_typing: Any, tile: Any, low: Any, high: Any) -> Any:
    def build(builder: Any, values: Any, lows: Any, highs: Any) -> Any:
        values = builder.select(builder.fcmp_ordered(">", values, lows), values, lows)
        return builder.select(builder.fcmp_ordered("<", values, highs), values, highs)

    return _lanewise(_TILE, (_TILE,) * 3, build)


@intrinsic
def any_above(_typing: Any, tile: Any, limit: Any) -> Any:
    def build(builder: Any, values: Any, limits: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered(">", values, limits), ir.IntType(tile.lanes))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return _lanewise(types.boolean, (tile,) * 2, build)


@intrinsic
def wide_dot(_typing: Any, left: Any, left_at: Any, right: Any, right_at: Any, tiles: Any) -> Any:
    """The dot product of so many tiles of two float32 arrays, in float64."""
    wide = ir.VectorType(ir.DoubleType(), LANES)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        arrays = (context.make_array(kind)(context, builder, values[at]).data for kind, at in ((left, 0), (right, 2)))
        starts = [builder.gep(data, [at]) for data, at in zip(arrays, values[1::2], strict=True)]
        sums = cgutils.alloca_once_value(builder, wide(None))
        with cgutils.for_range(builder, values[4]) as loop:
            at = builder.mul(loop.index, loop.index.type(LANES))
            factors = (builder.fpext(_read(builder, builder.gep(start, [at]), _FLOATS), wide) for start in starts)
            builder.store(builder.fadd(builder.load(sums), builder.fmul(*factors)), sums)
        return _sum_by_halves(builder, builder.load(sums))

    return types.float64(left, types.int64, right, types.int64, types.int64), emit


@intrinsic
def mantissa(_typing: Any, tile: Any) -> Any:
    """The m of m * 2**e, with 1 <= m < 2, for positive numbers."""

    def build(builder: Any, values: Any) -> Any:
        fraction = builder.and_(builder.bitcast(values, _INTEGERS), _INTEGERS([0x007FFFFF] * LANES))
        return builder.bitcast(builder.or_(fraction, _INTEGERS([0x3F800000] * LANES)), _FLOATS)

    return _lanewise(_TILE, (_TILE,), build)


@intrinsic
def exponent(_typing: Any, tile: Any) -> Any:
    """The e that goes with `mantissa`."""

    def build(builder: Any, values: Any) -> Any:
        biased = builder.lshr(builder.bitcast(values, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.sitofp(builder.sub(biased, _INTEGERS([127] * LANES)), _FLOATS)

    return _lanewise(_TILE, (_TILE,), build)


@intrinsic
def power_of_two(_typing: Any, tile: Any) -> Any:
    """2**e, for whole numbers e from -126 to 127."""

    def build(builder: Any, values: Any) -> Any:
        biased = builder.add(builder.fptosi(values, _INTEGERS), _INTEGERS([127] * LANES))
        return builder.bitcast(builder.shl(biased, _INTEGERS([23] * LANES)), _FLOATS)

    return _lanewise(_TILE, (_TILE,), build)


@intrinsic
def transpose_tiles(_typing: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, to_stride: Any) -> Any:
    """Copy a square of sixteen tiles, which lie `stride` apart, with its rows as columns."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def addresses(kind: Any, array: Any, first: Any, step: Any) -> list[Any]:
            data = context.make_array(kind)(context, builder, array).data
            return [builder.gep(data, [builder.add(first, builder.mul(step, step.type(row)))]) for row in range(LANES)]

        tiles = [_read(builder, address, _FLOATS) for address in addresses(source, *values[:3])]
        halves = [[lane // 2 + half + LANES * (lane % 2) for lane in range(LANES)] for half in (0, LANES // 2)]
        for _ in range(4):  # four perfect shuffles
            tiles = [
                _shuffle(builder, a, b, half) for a, b in zip(tiles[:8], tiles[8:], strict=True) for half in halves
            ]
        for address, tile in zip(addresses(target, *values[3:]), tiles, strict=True):
            _write(builder, address, tile)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), emit


@intrinsic
def total(_typing: Any, tile: Any) -> Any:
    return _lanewise(types.float32, (_TILE,), _sum_by_halves)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, _TileType) and left == right else None

    def emit(_context: Any, builder: Any, _signature: Any, tiles: Any) -> Any:
        return getattr(builder, instruction)(*tiles)

    type_callable(function)(lambda _context: result_type)
    lower_builtin(function, _TileType, _TileType)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
