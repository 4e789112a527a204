"""Codes whose rows are words of a binary BCH code, which has a guaranteed minimum distance."""

import math
from functools import cache

import numpy as np
from numpy.random import Generator

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.codes.matrix import count_classes, prune_columns

# A primitive polynomial of each field GF(2^m), with its coefficients as bits. Its root is alpha.
_PRIMITIVE_POLYNOMIALS = {3: 0b1011, 4: 0b10011, 5: 0b100101, 6: 0b1000011, 7: 0b10001001}


def design_bch(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Draw one random word per class from a BCH code of at least `5 * log2(n_classes)` bits.

    Of the BCH codes of that length with enough words, it uses the one of largest designed distance.

    References
    ----------
    R. C. Bose and D. K. Ray-Chaudhuri, "On a class of error correcting binary group codes",
    Information and Control 3(1), 1960.

    T. Dietterich and G. Bakiri, "Solving multiclass learning problems via error-correcting output
    codes", JAIR 2, 1995.
    """
    n_classes = count_classes(y)
    field_degree = max(3, math.ceil(math.log2(5 * math.log2(n_classes) + 1)))
    basis = build_generator_matrix(field_degree, min_dimension=(n_classes - 1).bit_length())
    messages = rng.choice(2 ** len(basis), n_classes, replace=False)
    message_bits = messages[:, None] >> np.arange(len(basis)) & 1
    return prune_columns(2 * (message_bits @ basis % 2) - 1)


@cache
def build_generator_matrix(field_degree: int, min_dimension: int) -> Array:
    """Build the 0/1 generator matrix of a BCH code, of shape (dimension, 2**field_degree - 1).

    The generator polynomial has the roots alpha, alpha^2, ... and their conjugates: as many as
    leave a dimension of at least `min_dimension`.
    """
    length = 2**field_degree - 1
    root_exponents: set[int] = set()
    for exponent in range(1, length):
        extended = root_exponents | {exponent * 2**k % length for k in range(field_degree)}
        if length - len(extended) < min_dimension:
            break
        root_exponents = extended
    polynomial = [1]  # lowest degree first
    for exponent in root_exponents:  # multiply by (x + alpha^exponent)
        scaled = [_multiply_by_alpha(value, exponent, field_degree) for value in polynomial]
        polynomial = [low ^ high for low, high in zip([*scaled, 0], [0, *polynomial], strict=True)]
    codeword = np.pad(polynomial, (0, length - len(polynomial)))
    return np.array([np.roll(codeword, shift) for shift in range(length - len(root_exponents))])


def _multiply_by_alpha(element: int, exponent: int, field_degree: int) -> int:
    """Multiply an element of GF(2^field_degree) by alpha^exponent."""
    for _ in range(exponent):
        overflows = element >> (field_degree - 1)
        element = element << 1 ^ (_PRIMITIVE_POLYNOMIALS[field_degree] if overflows else 0)
    return element
