"""Explicit SIMD vectors of eight elements (lanes) for numba-compiled code.

numba vectorizes only long loops, and this package's kernels work on short rows. Each operation
here emits LLVM vector instructions, which LLVM lowers to those that the processor has. Two vectors
of the same dtype support `+ - * / & | << > >=`; a comparison gives a boolean vector, or mask.

An `offset` counts elements of the flattened, C-contiguous array. Nothing is bounds-checked, so
callers pad their arrays for loads and stores that run past the last element.

The operations are numba intrinsics, callable only from compiled code. An intrinsic is defined on
the *types* of its arguments, after a typing context that callers do not pass, and returns its
signature and a code generator.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.cpu import CPUContext
from numba.core.datamodel.manager import DataModelManager
from numba.core.typing import Context, Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from bench.multiclass.arrays import Array
from bench.multiclass.compiled import Dispatcher

type Vector = Any  # a value of `VectorType`, which exists only in compiled code
type NumbaType = Any  # numba's type objects, whose attributes are not annotated
type Values = Sequence[ir.Value]
type CodeGenerator = Callable[..., ir.Value | None]
type IntrinsicDefinition = tuple[Signature, CodeGenerator]

LANES = 8
_INT32_VECTOR = ir.VectorType(ir.IntType(32), LANES)
_INTERLEAVE_ORDER = (0, 8, 1, 9, 2, 10, 3, 11)
# For each 8-bit mask, the selected lanes followed by the others.
# Without AVX-512, this table is faster than LLVM's own compress operation.
_COMPRESS_TABLE = ir.ArrayType(ir.VectorType(ir.IntType(8), LANES), 2**LANES)(
    [sorted(range(LANES), key=lambda lane: ~byte >> lane & 1) for byte in range(2**LANES)]
)


class VectorType(types.Type):
    """The numba type of `LANES` elements of `dtype`."""

    def __init__(self, dtype: NumbaType) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    """Represents a `VectorType` as an LLVM vector."""

    def __init__(self, manager: DataModelManager, vector: VectorType) -> None:
        element_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element_type, LANES))


def round_up_to_lanes(size: int) -> int:
    """Round `size` up to a multiple of `LANES`."""
    return -(-size // LANES) * LANES


def allocate_aligned(*shape: int, dtype: type) -> Array:
    """Allocate zeros at a multiple of the vector size, so that no vector spans two cache lines."""
    size = math.prod(shape)
    buffer: Array = np.zeros(size + LANES, dtype)
    start = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[start : start + size].reshape(shape)


def _register_operator(
    function: Callable[..., object], float_method: str, int_method: str, is_comparison: bool = False
) -> None:
    """Implement a binary operator on vectors with the named methods of `ir.IRBuilder`."""

    @infer_global(function)
    class OperatorTemplate(AbstractTemplate):
        def generic(self, operands: Sequence[NumbaType], _: object) -> Signature | None:
            if isinstance(operands[0], VectorType) and operands[0] == operands[1]:
                return (VectorType(types.boolean) if is_comparison else operands[0])(*operands)
            return None

    @lower_builtin(function, VectorType, VectorType)
    def generate(
        _: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: Values
    ) -> ir.Value:
        is_float = isinstance(signature.args[0].dtype, types.Float)
        emit = getattr(builder, float_method if is_float else int_method)
        if is_comparison:
            return emit(">" if function is operator.gt else ">=", *operands)
        return emit(*operands, flags=["contract"] if is_float else [])


_register_operator(operator.add, "fadd", "add")
_register_operator(operator.sub, "fsub", "sub")
_register_operator(operator.mul, "fmul", "mul")
_register_operator(operator.truediv, "fdiv", "sdiv")
_register_operator(operator.and_, "and_", "and_")
_register_operator(operator.or_, "or_", "or_")
_register_operator(operator.lshift, "shl", "shl")
_register_operator(operator.gt, "fcmp_ordered", "icmp_signed", is_comparison=True)
_register_operator(operator.ge, "fcmp_ordered", "icmp_signed", is_comparison=True)


def define_intrinsic(function: Callable[..., IntrinsicDefinition]) -> Dispatcher:
    """Apply `numba.intrinsic`, hiding from type checkers a signature that callers do not use."""
    return intrinsic(function)


def _emit_address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
) -> ir.Value:
    """Emit a pointer to the vector at offset `args[1]` of the array `args[0]`."""
    array = signature.args[0]
    start = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(start, context.get_value_type(VectorType(array.dtype)).as_pointer())


def _emit_call(builder: ir.IRBuilder, name: str, return_type: ir.Type, *args: ir.Value) -> ir.Value:
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def _emit_shuffle(
    builder: ir.IRBuilder, first: ir.Value, second: ir.Value, lanes: Sequence[int]
) -> ir.Value:
    """Emit the elements at the constant indices `lanes` of the two concatenated vectors."""
    return builder.shuffle_vector(
        first, second, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    )


def _emit_permutation(builder: ir.IRBuilder, vector: ir.Value, order: ir.Value) -> ir.Value:
    """Emit `vector[order]` for a variable `order`. LLVM fuses this into one instruction."""
    permuted = vector.type(None)
    for lane in map(ir.IntType(32), range(LANES)):
        element = builder.extract_element(vector, builder.extract_element(order, lane))
        permuted = builder.insert_element(permuted, element, lane)
    return permuted


def _emit_broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    zeros = ir.VectorType(scalar.type, LANES)(None)
    vector = builder.insert_element(zeros, scalar, ir.IntType(32)(0))
    return _emit_shuffle(builder, vector, zeros, [0] * LANES)


@define_intrinsic
def load(_: Context, array: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Read `array.flat[offset : offset + LANES]` as a vector."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return builder.load(_emit_address(context, builder, signature, args), align=1)

    return VectorType(array.dtype)(array, types.intp), generate


@define_intrinsic
def store(
    _: Context, array: NumbaType, offset: NumbaType, vector: VectorType
) -> IntrinsicDefinition:
    """Write `vector` to `array.flat[offset : offset + LANES]`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> None:
        builder.store(args[2], _emit_address(context, builder, signature, args), align=1)

    return types.void(array, types.intp, VectorType(array.dtype)), generate


@define_intrinsic
def prefetch(_: Context, array: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Start loading the cache line of `array.flat[offset]`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> None:
        address = _emit_address(context, builder, signature, args)
        address = builder.bitcast(address, cgutils.voidptr_t)
        flags = map(ir.IntType(32), (0, 3, 1))  # read access, maximal locality, data cache
        _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *flags)

    return types.void(array, types.intp), generate


@define_intrinsic
def broadcast(_: Context, scalar: NumbaType) -> IntrinsicDefinition:
    """Create a vector with `scalar` in every lane."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return _emit_broadcast(builder, args[0])

    return VectorType(scalar)(scalar), generate


@define_intrinsic
def arange(_: Context, start: NumbaType) -> IntrinsicDefinition:
    """Create the int32 vector `start, start + 1, ..., start + LANES - 1`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        lane_indices = context.get_value_type(signature.return_type)(list(range(LANES)))
        return builder.add(_emit_broadcast(builder, args[0]), lane_indices)

    return VectorType(types.int32)(types.int32), generate


@define_intrinsic
def gather(
    _: Context, array: NumbaType, indices: NumbaType, offset: NumbaType
) -> IntrinsicDefinition:
    """Read `array[indices[offset : offset + LANES]]` as int32, with scalar loads.

    `array` is uint8 or uint16. All eight indices must be valid, including any padding.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        array_data, index_data = (
            context.make_array(signature.args[i])(context, builder, args[i]).data for i in (0, 1)
        )
        gathered = context.get_value_type(VectorType(array.dtype))(None)
        for lane in map(ir.IntType(32), range(LANES)):
            index = builder.load(builder.gep(builder.gep(index_data, [args[2]]), [lane]))
            element = builder.load(builder.gep(array_data, [index]))
            gathered = builder.insert_element(gathered, element, lane)
        return builder.zext(gathered, context.get_value_type(signature.return_type))

    return VectorType(types.int32)(array, indices, types.intp), generate


@define_intrinsic
def compress(_: Context, mask: VectorType, vector: VectorType) -> IntrinsicDefinition:
    """Move the lanes where `mask` is true to the front, in order. The others are undefined."""

    def generate(
        context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        llvm_type = args[1].type
        if "+avx512vl" in context.codegen().magic_tuple()[2]:  # the processor's features
            name = f"llvm.experimental.vector.compress.v8{llvm_type.element}"
            return _emit_call(builder, name, llvm_type, args[1], args[0], llvm_type(ir.Undefined))
        table = context.insert_unique_const(builder.module, "compress_table", _COMPRESS_TABLE)
        mask_bits = builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))
        table_row = builder.load(builder.gep(table, [mask_bits.type(0), mask_bits]))
        order = builder.zext(table_row, _INT32_VECTOR)
        if vector.dtype.bitwidth == 32:
            return _emit_permutation(builder, args[1], order)
        # The low and high 32-bit words of 64-bit lanes are permuted separately.
        words = builder.bitcast(args[1], ir.VectorType(_INT32_VECTOR.element, 2 * LANES))
        low_words, high_words = (
            _emit_permutation(
                builder, _emit_shuffle(builder, words, words, range(half, 2 * LANES, 2)), order
            )
            for half in (0, 1)
        )
        interleaved = [lane + half for lane in range(LANES) for half in (0, LANES)]
        return builder.bitcast(
            _emit_shuffle(builder, low_words, high_words, interleaved), llvm_type
        )

    return vector(mask, vector), generate


@define_intrinsic
def count_true(_: Context, mask: VectorType) -> IntrinsicDefinition:
    """Count the lanes where `mask` is true."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        mask_bits = builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))
        return builder.ctpop(mask_bits)

    return types.int64(mask), generate


@define_intrinsic
def cumsum(_: Context, previous: VectorType, vector: VectorType) -> IntrinsicDefinition:
    """Compute the prefix sums of an integer `vector`, plus the last lane of `previous`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        carry, sums = args
        for distance in (1, 2, 4):
            sources = [lane - distance if lane >= distance else LANES for lane in range(LANES)]
            sums = builder.add(sums, _emit_shuffle(builder, sums, sums.type(None), sources))
        return builder.add(sums, _emit_shuffle(builder, carry, carry, [LANES - 1] * LANES))

    return vector(vector, vector), generate


@define_intrinsic
def unpack_bits(_: Context, byte: NumbaType) -> IntrinsicDefinition:
    """Convert a uint8 to a mask, with its least significant bit in lane 0."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return VectorType(types.boolean)(types.uint8), generate


@define_intrinsic
def where(
    _: Context, condition: NumbaType, if_true: NumbaType, if_false: NumbaType
) -> IntrinsicDefinition:
    """Select between two vectors or two scalars without a branch."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        selection = builder.select(*args)
        selection.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selection

    result_type = types.unliteral(if_true)
    return result_type(condition, result_type, result_type), generate


@define_intrinsic
def cast(_: Context, vector: VectorType, target: NumbaType) -> IntrinsicDefinition:
    """Convert integers to floats, float32 to the nearest integers, or float32 to float64."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        result_type = context.get_value_type(signature.return_type)
        if isinstance(vector.dtype, types.Integer):
            return builder.sitofp(args[0], result_type)
        if isinstance(target.dtype, types.Float):
            return builder.fpext(args[0], result_type)
        rounded = _emit_call(builder, "llvm.rint.v8f32", args[0].type, args[0])
        return builder.fptosi(rounded, result_type)

    return VectorType(target.dtype)(vector, target), generate


@define_intrinsic
def fabs(_: Context, vector: VectorType) -> IntrinsicDefinition:
    """Compute the absolute values of a float32 vector."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return _emit_call(builder, "llvm.fabs.v8f32", args[0].type, args[0])

    return vector(VectorType(types.float32)), generate


@define_intrinsic
def get_first_lane(_: Context, vector: VectorType) -> IntrinsicDefinition:
    """Extract lane 0 as a scalar."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return builder.extract_element(args[0], ir.IntType(32)(0))

    return vector.dtype(vector), generate


def _define_reduction(
    combine: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value],
) -> Dispatcher:
    """Define an intrinsic that reduces a vector with `combine` and broadcasts the result."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        (vector,) = args
        for distance in (4, 2, 1):
            swapped = _emit_shuffle(
                builder, vector, vector, [lane ^ distance for lane in range(LANES)]
            )
            vector = combine(builder, vector, swapped)
        return vector

    return define_intrinsic(lambda _, vector: (vector(vector), generate))


def _emit_greater(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    is_integer = isinstance(x.type.element, ir.IntType)
    return (builder.icmp_signed if is_integer else builder.fcmp_ordered)(">", x, y)


reduce_sum = _define_reduction(lambda builder, x, y: builder.fadd(x, y))
reduce_max = _define_reduction(
    lambda builder, x, y: builder.select(_emit_greater(builder, x, y), x, y)
)
reduce_min = _define_reduction(
    lambda builder, x, y: builder.select(_emit_greater(builder, x, y), y, x)
)


@define_intrinsic
def transpose(_: Context, array: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Transpose in place the contiguous `LANES` by `LANES` block that starts at `offset`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> None:
        start = _emit_address(context, builder, signature, args)
        addresses = [builder.gep(start, [ir.IntType(32)(row)]) for row in range(LANES)]
        rows = [builder.load(address, align=1) for address in addresses]
        for _ in range(3):  # log2(LANES) perfect shuffles are a transposition
            rows = [
                _emit_shuffle(builder, upper, lower, [half + lane for lane in _INTERLEAVE_ORDER])
                for upper, lower in zip(rows[: LANES // 2], rows[LANES // 2 :], strict=True)
                for half in (0, LANES // 2)
            ]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=1)

    return types.void(array, types.intp), generate
