"""Single-instruction, multiple-data (SIMD) operations on vectors of sixteen float32 lanes, for numba kernels.

numba vectorises a loop over an array, but cannot keep the loop's accumulators in registers. With these intrinsics a
kernel can, and LLVM lowers them to the vector instructions of the host processor.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_jitable, register_model

WIDTH = 16
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT_VECTOR = ir.VectorType(cgutils.int32_t, WIDTH)
_ALLOW_FMA = ["contract"]  # LLVM may fuse a multiplication and an addition, but may not reorder operations


class _VectorType(types.Type):
    """The numba type of a vector of WIDTH float32 lanes."""


_VECTOR = _VectorType("simd_vector")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _FLOAT_VECTOR))


@register_jitable
def round_up_to_width(size: int) -> int:
    """Return the smallest multiple of WIDTH that is at least `size`."""
    return -(-size // WIDTH) * WIDTH


def _define_intrinsic(return_type: Any, *argument_types: Any) -> Any:
    """Return a decorator that turns `emit(builder, *values)` into an intrinsic with this signature."""

    def decorator(emit: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *values)

        definition = (return_type(*argument_types), generate_code)
        # numba takes the number of arguments from the typing function's parameters.
        typing_functions = (lambda _, a: definition, lambda _, a, b: definition, lambda _, a, b, c: definition)
        return intrinsic(typing_functions[len(argument_types) - 1])

    return decorator


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit a vector pointer into the array arguments[0], at the flat index arguments[1]."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOAT_VECTOR.as_pointer())


def _define_load(typing_context: Any, array: Any, index: Any) -> Any:
    """Define `load(array, index)`, which reads a vector at a flat index of a contiguous float32 array."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, signature, arguments), align=4)

    return _VECTOR(array, types.intp), generate_code


def _define_store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Define `store(array, index, vector)`, which writes a vector at a flat index of a contiguous float32 array."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_pointer(context, builder, signature, arguments), align=4)

    return types.none(array, types.intp, _VECTOR), generate_code


load: Any = intrinsic(_define_load)
store: Any = intrinsic(_define_store)


def _make_constant(value: float) -> Any:
    return ir.Constant(_FLOAT_VECTOR, [float(np.float32(value))] * WIDTH)


def _emit_shuffle(builder: Any, vector: Any, lane_indices: Iterable[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INT_VECTOR, list(lane_indices)))


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    return _emit_shuffle(builder, builder.insert_element(_make_constant(0), scalar, cgutils.int32_t(0)), [0] * WIDTH)


def _emit_multiply_add(builder: Any, addend: Any, first: Any, second: Any) -> Any:
    return builder.fadd(addend, builder.fmul(first, second, flags=_ALLOW_FMA), flags=_ALLOW_FMA)


def _emit_maximum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


broadcast = _define_intrinsic(_VECTOR, types.float32)(_emit_broadcast)
maximum = _define_intrinsic(_VECTOR, _VECTOR, _VECTOR)(_emit_maximum)


@_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, types.float32)
def add_scaled(builder: Any, sums: Any, vector: Any, scalar: Any) -> Any:
    """Return sums + vector × scalar."""
    return _emit_multiply_add(builder, sums, vector, _emit_broadcast(builder, scalar))


@_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, types.float32)
def add_exp(builder: Any, sums: Any, vector: Any, offset: Any) -> Any:
    """Return sums + exp(vector + offset). The exponential is accurate to 1e-4, and clamped to [1e-35, 1e35]."""
    log2_e = _make_constant(1 / math.log(2))
    scaled_offset = builder.fmul(_emit_broadcast(builder, offset), log2_e, flags=_ALLOW_FMA)
    exponent = _emit_multiply_add(builder, scaled_offset, vector, log2_e)
    exponent = _emit_maximum(builder, exponent, _make_constant(-116))
    exponent = builder.select(builder.fcmp_ordered("<", exponent, _make_constant(116)), exponent, _make_constant(116))

    # Adding this constant rounds to an integer n, and leaves the biased exponent of 2**n in the lowest bits.
    rounding_bias = _make_constant(1.5 * 2**23 + 127)
    biased = builder.fadd(exponent, rounding_bias, flags=_ALLOW_FMA)
    fraction = builder.fsub(exponent, builder.fsub(biased, rounding_bias, flags=_ALLOW_FMA), flags=_ALLOW_FMA)

    # The Taylor series of 2**fraction, by Horner's method.
    coefficients = [_make_constant(math.log(2) ** n / math.factorial(n)) for n in (4, 3, 2, 1, 0)]
    series = coefficients[0]
    for coefficient in coefficients[1:]:
        series = _emit_multiply_add(builder, coefficient, series, fraction)
    power_of_two = builder.shl(builder.bitcast(biased, _INT_VECTOR), ir.Constant(_INT_VECTOR, [23] * WIDTH))
    return _emit_multiply_add(builder, sums, series, builder.bitcast(power_of_two, _FLOAT_VECTOR))


@_define_intrinsic(types.float32, _VECTOR)
def reduce_maximum(builder: Any, vector: Any) -> Any:
    """Return the maximum over the lanes of `vector`."""
    for distance in (8, 4, 2, 1):
        swapped = _emit_shuffle(builder, vector, (lane ^ distance for lane in range(WIDTH)))
        vector = _emit_maximum(builder, vector, swapped)
    return builder.extract_element(vector, cgutils.int32_t(0))


@_define_intrinsic(types.uint64, _VECTOR, types.float32)
def compare_at_least(builder: Any, vector: Any, threshold: Any) -> Any:
    """Return a bit mask in which bit i is set if lane i of `vector` is at least `threshold`."""
    flags = builder.fcmp_ordered(">=", vector, _emit_broadcast(builder, threshold))
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


@_define_intrinsic(types.uint64, types.uint64)
def count_trailing_zeros(builder: Any, mask: Any) -> Any:
    """Return the index of the lowest set bit of `mask`, or 64 if there is none."""
    return builder.cttz(mask, cgutils.false_bit)


@_define_intrinsic(types.uint64, types.uint64)
def count_set_bits(builder: Any, mask: Any) -> Any:
    """Return the number of set bits of `mask`."""
    return builder.ctpop(mask)
