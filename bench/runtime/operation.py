"""The base class of every stored component of a model, and helpers that validate its fields."""

from dataclasses import Field, fields
from typing import Any, ClassVar

from numpy.typing import NDArray

type Array = NDArray[Any]


class Operation:
    """A frozen dataclass whose fields are JSON values, arrays, other operations or tuples of these.

    It is stored under its `kind`, which never changes, so the class may be moved or renamed. A
    subclass that declares no `kind`, such as a compiled scorer, is stored as its parent. A renamed
    field needs an entry in `stored_keys.RENAMED_KEYS`.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    kinds: ClassVar[dict[str, type[Operation]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind, Operation.kinds[kind] = kind, cls

    def __getstate__(self) -> dict[str, object]:
        """Exclude cached properties, so that they do not count towards the pickled size."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def check(self) -> None:
        """Raise a ValueError if the fields are inconsistent. Loading a model calls this."""


def require(condition: object, message: str) -> None:
    """Raise `ValueError(message)` unless `condition` is true."""
    if not condition:
        raise ValueError(message)


def require_shape(name: str, array: Array | None, shape: tuple[int, ...]) -> None:
    """Raise a ValueError unless `array`, the field called `name`, is None or has `shape`."""
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")


def require_ndim(name: str, array: Array, ndim: int) -> None:
    """Raise a ValueError unless `array`, the field called `name`, has `ndim` dimensions."""
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, got shape {array.shape}")


def require_indices(name: str, indices: Array, size: int) -> None:
    """Raise a ValueError unless `indices`, the field called `name`, holds integers in [0, size)."""
    if indices.dtype.kind not in "iu" or not ((indices >= 0) & (indices < size)).all():
        raise ValueError(f"{name} must hold integers in [0, {size})")
