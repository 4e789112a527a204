"""Random numbers inside the tree kernels.

The generator is a 64-bit linear congruential one with the constants of Knuth's MMIX. Its state is
an int64 array of shape (1,), seeded per tree or per grower, so threads do not change any draw.
"""

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.engines.trees.kernels import inlined, uint64


def draw_seeds(rng: np.random.Generator, size: int = 1) -> Array:
    """Draw `size` initial states of the generator."""
    return rng.integers(2**63, size=size)


@inlined
def draw_uniform(state: Array) -> float:
    """Advance `state`, and return a uniform number in [0, 1)."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return ((state[0] >> 11) & (2**53 - 1)) * 2.0**-53


@inlined
def draw_without_replacement(items: Array, n_drawn: int, state: Array) -> int:
    """Swap a random element of `items[n_drawn:]` to `items[n_drawn]`, and return it."""
    index = uint64(n_drawn + int(draw_uniform(state) * (len(items) - n_drawn)))
    items[n_drawn], items[index] = items[index], items[n_drawn]
    return items[n_drawn]
