"""Selection of the k smallest distances in compiled code, by insertion into a sorted array."""

from bench.multiclass.arrays import Array
from bench.multiclass.compiled import compiled


@compiled(inline="always")
def insert_sorted(distances: Array, indices: Array, distance: float, index: int) -> float:
    """Insert a point after any that are equally distant, and drop the most distant one.

    Parameters
    ----------
    distances : ndarray of shape (k,)
        The smallest distances so far, ascending. Updated in place.
    indices : ndarray of shape (k,)
        The point index of each distance. Updated in place.
    distance : float
        The new point's distance, which must be less than `distances[-1]`.
    index : int
        The new point's index.

    Returns
    -------
    float
        The new `distances[-1]`, which is the bound for further insertions.
    """
    position = len(distances) - 1
    while position and distances[position - 1] > distance:
        distances[position], indices[position] = distances[position - 1], indices[position - 1]
        position -= 1
    distances[position], indices[position] = distance, index
    return distances[-1]
