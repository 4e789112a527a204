"""Exponential functions that LLVM can vectorize, unlike those of libm.

The argument is reduced to `x = n * log(2) + r`, with an integer n and `|r| <= log(2) / 2`. Then
`exp(x) = 2**n * exp(r)`, where `exp(r)` is a Taylor polynomial and `2**n` is built by writing n
into the exponent field of a float. There is no branch and no table.
"""

import math

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature

from bench.multiclass.compiled import compiled
from bench.multiclass.simd import IntrinsicDefinition, Values, define_intrinsic

# Adding this to a float leaves the nearest integer in the lowest bits of its mantissa.
_ROUNDING_OFFSET = 1.5 * 2.0**52
_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_ROUNDING_OFFSET_FLOAT32 = np.float32(1.5 * 2.0**23)
_TAYLOR_COEFFICIENTS_FLOAT32 = tuple(np.float32(value) for value in _TAYLOR_COEFFICIENTS[-7:])


@define_intrinsic
def _build_power_of_two(_: Context, rounded: types.Float) -> IntrinsicDefinition:
    """Compute `2**n` for the integer n in the lowest bits of `rounded`."""
    mantissa_bits, bias = {32: (23, 127), 64: (52, 1023)}[rounded.bitwidth]

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        integer_type = context.get_value_type(types.Integer.from_bitwidth(rounded.bitwidth))
        exponent = builder.add(builder.bitcast(args[0], integer_type), integer_type(bias))
        return builder.bitcast(builder.shl(exponent, integer_type(mantissa_bits)), args[0].type)

    return rounded(rounded), generate


@compiled(fastmath={"contract"})
def exp_float64(x: float) -> float:
    """Compute `exp(x)` to 14 digits, with x clipped to [-300, 300]."""
    x = min(max(x, -300.0), 300.0)
    rounded = x * (1 / math.log(2)) + _ROUNDING_OFFSET
    remainder = x - (rounded - _ROUNDING_OFFSET) * math.log(2)
    polynomial = 0.0
    for coefficient in _TAYLOR_COEFFICIENTS:
        polynomial = polynomial * remainder + coefficient
    return polynomial * _build_power_of_two(rounded)


@compiled(fastmath={"contract"})
def exp_float32(x: np.float32) -> np.float32:
    """Compute `exp(x)` in float32, with x clipped to [-60, 0] to avoid slow denormal numbers."""
    x = min(max(x, np.float32(-60)), np.float32(0))
    rounded = x * np.float32(1 / math.log(2)) + _ROUNDING_OFFSET_FLOAT32
    remainder = x - (rounded - _ROUNDING_OFFSET_FLOAT32) * np.float32(math.log(2))
    polynomial = np.float32(0)
    for coefficient in _TAYLOR_COEFFICIENTS_FLOAT32:
        polynomial = polynomial * remainder + coefficient
    return polynomial * _build_power_of_two(rounded)
