"""Fixed-width float32 vectors for kernels, which LLVM keeps in registers.

LLVM vectorizes a plain loop over columns only with its sums in memory. Here, a
matrix is float32, or bfloat16 as int16, and each of its rows is contiguous.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ...utils.chunking import CACHE_LINE_BYTES
from .jit import compile_inline

PREFETCHED_ROWS = 6  # The distance at which a loop calls `prefetch_row`.
LANE_COUNT = 8  # The elements of a register.

_INT32 = ir.IntType(32)
_FLOATS, _INTEGERS, _HALVES = (
    ir.VectorType(element, LANE_COUNT)
    for element in (ir.FloatType(), _INT32, ir.IntType(16))
)

# numba's stubs count the typing context as an argument of the call.
_intrinsic: Callable[[Any], Any] = intrinsic


class _RegisterType(types.Type):
    """A vector is a tuple of these."""


@register_model(_RegisterType)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, register: _RegisterType) -> None:
        super().__init__(manager, register, _FLOATS)


@_intrinsic
def create_zeros(_: Any, items: Any) -> Any:
    """Returns a vector with one register for each of a tuple's ``items``."""

    def generate_code(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, [_FLOATS(None)] * len(items))

    vector = types.UniTuple(_RegisterType('Register'), len(items))
    return vector(items), generate_code


@_intrinsic
def load_vector(
    _: Any, matrix: Any, row: Any, column: Any, template: Any
) -> Any:
    """Reads ``matrix[row, column:]`` into a vector like ``template``."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        registers = []
        for pointer in _get_pointers(
            context, builder, matrix, args, len(template)
        ):
            value = builder.load(pointer, align=2)
            if matrix.dtype != types.float32:
                bits = builder.zext(value, _INTEGERS)
                value = builder.shl(bits, _INTEGERS(16))
            registers.append(builder.bitcast(value, _FLOATS))
        return cgutils.pack_array(builder, registers)

    return template(matrix, types.intp, types.intp, template), generate_code


@_intrinsic
def store_vector(
    _: Any, matrix: Any, row: Any, column: Any, vector: Any
) -> Any:
    """Rounds ``vector``, and writes it to ``matrix[row, column:]``."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        pointers = _get_pointers(context, builder, matrix, args, len(vector))
        registers = cgutils.unpack_tuple(builder, args[3])
        for pointer, value in zip(pointers, registers):
            if matrix.dtype != types.float32:
                bits = builder.bitcast(value, _INTEGERS)
                bits = builder.add(bits, _INTEGERS(0x8000))
                bits = builder.lshr(bits, _INTEGERS(16))
                value = builder.trunc(bits, _HALVES)
            builder.store(value, pointer, align=2)

    return types.void(matrix, types.intp, types.intp, vector), generate_code


@_intrinsic
def prefetch_vector(
    _: Any, matrix: Any, row: Any, column: Any, template: Any
) -> Any:
    """Starts to cache what :func:`load_vector` would read."""
    byte_count = len(template) * LANE_COUNT * matrix.dtype.bitwidth // 8
    offsets = list(range(0, byte_count, CACHE_LINE_BYTES))
    if byte_count % CACHE_LINE_BYTES:  # Such rows are not aligned.
        offsets.append(byte_count - 1)

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        (pointer,) = _get_pointers(context, builder, matrix, args, 1)
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        prefetch = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [pointer.type, *[_INT32] * 3]),
            'llvm.prefetch.p0',
        )
        for offset in offsets:
            address = builder.gep(pointer, [_INT32(offset)])
            # For reading, into all levels of the data cache.
            builder.call(prefetch, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(matrix, types.intp, types.intp, template), generate_code


@_intrinsic
def add_scaled(_: Any, total: Any, factor: Any, vector: Any) -> Any:
    """Returns ``total + factor * vector``, for a scalar ``factor``."""

    def generate_code(_: Any, builder: Any, __: Any, args: Any) -> Any:
        factors = _broadcast(builder, args[1])
        operands = (cgutils.unpack_tuple(builder, arg) for arg in args[::2])
        flags = ['contract']
        registers = [
            builder.fadd(a, builder.fmul(factors, b, flags=flags), flags=flags)
            for a, b in zip(*operands)
        ]
        return cgutils.pack_array(builder, registers)

    return total(total, types.float32, vector), generate_code


@_intrinsic
def mask_leading_elements(_: Any, vector: Any, count: Any) -> Any:
    """Returns ``vector`` with zeros in its first ``count`` elements."""

    def generate_code(_: Any, builder: Any, __: Any, args: Any) -> Any:
        counts, registers = _broadcast(builder, args[1]), []
        for index, value in enumerate(cgutils.unpack_tuple(builder, args[0])):
            lanes = [index * LANE_COUNT + lane for lane in range(LANE_COUNT)]
            is_kept = builder.icmp_signed('>=', _INTEGERS(lanes), counts)
            registers.append(builder.select(is_kept, value, _FLOATS(None)))
        return cgutils.pack_array(builder, registers)

    return vector(vector, types.int32), generate_code


@compile_inline
def prefetch_row(matrix: Any, row: int) -> None:
    """Starts to cache a row of any width."""
    template = create_zeros((0,))
    for column in range(
        0, matrix.shape[1], CACHE_LINE_BYTES // matrix.itemsize
    ):
        prefetch_vector(matrix, row, column, template)


def _broadcast(builder: Any, scalar: Any) -> Any:
    register = ir.VectorType(scalar.type, LANE_COUNT)(None)
    register = builder.insert_element(register, scalar, _INT32(0))
    return builder.shuffle_vector(register, register, _INTEGERS(None))


def _get_pointers(
    context: Any, builder: Any, matrix: Any, args: Any, count: int
) -> list[Any]:
    """Returns the addresses of ``count`` consecutive registers' elements.
    ``args`` starts with the matrix, a row and a column."""
    array = context.make_array(matrix)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, matrix, array, args[1:3])
    stored = _FLOATS if matrix.dtype == types.float32 else _HALVES
    first = builder.bitcast(first, stored.as_pointer())
    return [builder.gep(first, [_INT32(index)]) for index in range(count)]
