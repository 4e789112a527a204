"""Conversion of class names, which are always strings, back to labels of the user's type."""

from collections.abc import Iterable, Sequence
from typing import Literal

from bench.runtime.model import Label
from bench.runtime.parsing.levels import normalize_level

type LabelType = Literal["bool", "int", "str"]

_MAX_INTEGER_LENGTH = 18  # longer ones may not fit in int64


def infer_label_type(classes: Sequence[str]) -> LabelType:
    """Return "bool" for False and True, "int" if every name is an integer, and otherwise "str"."""
    if set(classes) == {"False", "True"}:
        return "bool"
    return "int" if all(map(_is_integer, classes)) else "str"


def decode_labels[T](
    classes: Sequence[str], label_type: LabelType | None = None, originals: Iterable[T] = ()
) -> tuple[Label | T, ...]:
    """Convert class names to the labels that predictions return.

    Parameters
    ----------
    classes : sequence of str
        `Dataset.classes`.
    label_type : {"bool", "int", "str"}, optional
        `Dataset.label_type`. If None, as for older records and models, it is inferred.
    originals : iterable, optional
        The distinct labels that a Python caller passed as `y`. Each is returned for the class
        that it was parsed to, which preserves types that a record cannot store.

    Returns
    -------
    tuple
        One label for each of `classes`.

    Examples
    --------
    >>> decode_labels(["2", "10"], "int")
    (2, 10)
    >>> decode_labels(["0.5", "1"], "str", originals=[1.0, 0.5])
    (0.5, 1.0)
    """
    label_type = label_type or infer_label_type(classes)
    originals_by_name = {normalize_level(label): label for label in originals}
    return tuple(originals_by_name.get(name, _convert_name(name, label_type)) for name in classes)


def _convert_name(name: str, label_type: LabelType) -> Label:
    if label_type == "bool":
        return name == "True"
    return int(name) if label_type == "int" else name


def _is_integer(name: str) -> bool:
    """Whether `name` survives a round trip through int, unlike 007 and +1."""
    is_decimal = name.removeprefix("-").isdecimal() and len(name) <= _MAX_INTEGER_LENGTH
    return is_decimal and str(int(name)) == name
