"""Serialization of operations to JSON values and arrays, and back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .operation import Array, Operation, require
from .sparse import SparseRows
from .stored_keys import translate_keys


@dataclass
class OperationPacker:
    """Converts operations to JSON values, and collects the objects that JSON cannot represent.

    Attributes
    ----------
    arrays : dict of str to ndarray
        The arrays of all packed values, by the name that refers to them in the JSON.
    external_objects : list
        Objects of any other type, such as third-party estimators. The caller must store them.
    """

    arrays: dict[str, Array] = field(default_factory=dict)
    external_objects: list[object] = field(default_factory=list)

    def pack(self, value: object) -> Any:
        """Return a JSON value from which `unpack_operations` restores `value`."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list):
            return [self.pack(item) for item in value]
        if isinstance(value, dict):
            return {"pairs": self.pack(list(value.items()))}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            name = str(len(self.arrays))
            self.arrays[name] = value
            return {"array": name}
        if isinstance(value, Operation):
            names = [field.name for field in fields(Operation.kinds[value.kind])]
            packed_fields = {name: self.pack(getattr(value, name)) for name in names}
            return {"kind": value.kind, "fields": packed_fields}
        if hasattr(value, "tocsr"):
            return self.pack(SparseRows.from_csr(value.tocsr()))
        self.external_objects.append(value)
        return {"foreign": len(self.external_objects) - 1}


def unpack_operations(
    packed: object, arrays: Mapping[str, Array], external_objects: Sequence[object]
) -> Any:
    """Restore a packed value. Only operations are instantiated, and each one is validated.

    Parameters
    ----------
    packed : JSON value
        The result of `OperationPacker.pack`, possibly with the field names of an older format.
    arrays, external_objects
        The attributes of that packer.

    Returns
    -------
    object
        The value that was packed, with tuples in place of lists.
    """
    match packed:
        case list():
            return tuple(unpack_operations(item, arrays, external_objects) for item in packed)
        case {"kind": kind, "fields": packed_fields}:
            require(kind in Operation.kinds, f"unknown operation {kind}")
            field_values = {
                name: unpack_operations(value, arrays, external_objects)
                for name, value in translate_keys(kind, packed_fields).items()
            }
            operation = Operation.kinds[kind](**field_values)
            operation.check()
            return operation
        case {"array": name}:
            return arrays[name]
        case {"pairs": pairs}:
            return dict(unpack_operations(pairs, arrays, external_objects))
        case {"float": text}:
            return float(text)
        case {"foreign": index}:
            return external_objects[index]
    return packed


def copy_as_stored[T: Operation](operation: T) -> T:
    """Return what saving and loading `operation` would give, without copying its arrays.

    A compiled scorer becomes its NumPy parent class.
    """
    packer = OperationPacker()
    return unpack_operations(packer.pack(operation), packer.arrays, packer.external_objects)
