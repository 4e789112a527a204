"""The schema of a column: how its values are parsed. Records store it as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from types import NoneType
from typing import Any, Literal, Self, get_args

from bench.runtime.parsing import DateParser, NumberParser
from bench.runtime.storage import OperationPacker, unpack_operations

FeatureKind = Literal["numeric", "ordinal", "nominal", "text", "date"]

_PARSER_TYPES: dict[str, type[NumberParser | DateParser | None]] = {
    "numeric": NumberParser,
    "date": DateParser,
}


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    """The result of type inference for one column. Applying it requires no further inference.

    Levels are not part of it: they are the distinct values of the column, in natural order.

    Attributes
    ----------
    kind
        The kind of the feature.
    parser
        The parser of a numeric or date feature.
    date_parts
        The calendar components of a date that are used.
    order
        The levels of an ordinal feature, if the user specified them.
    aliases
        Maps each rare spelling of a level to the spelling that replaces it.
    companion
        The schema of a second feature, for a column that has both numbers and words.
    """

    kind: FeatureKind
    parser: NumberParser | DateParser | None = None
    date_parts: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    companion: ColumnSchema | None = None

    @property
    def is_default(self) -> bool:
        """Whether this is a column of plain numbers. Records omit those, to stay small."""
        if self is DEFAULT_SCHEMA:
            return True
        if not isinstance(self.parser, NumberParser) or self.companion:
            return False
        return _pack_parser(self.parser)["fields"].keys() <= {"max_abs"}

    def to_json(self) -> dict[str, Any]:
        """Serialize the attributes that are not empty."""
        attributes = {
            "kind": self.kind,
            "parser": self.parser and _pack_parser(self.parser),
            "date_parts": list(self.date_parts),
            "order": list(self.order),
            "aliases": dict(self.aliases),
            "companion": self.companion and self.companion.to_json(),
        }
        return {name: value for name, value in attributes.items() if value}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Invert `to_json`. Raise a ValueError, KeyError or TypeError for an invalid schema."""
        kind, parser = stored["kind"], unpack_operations(stored.get("parser"), {}, ())
        parser_type = _PARSER_TYPES.get(kind, NoneType)
        if kind not in get_args(FeatureKind) or not isinstance(parser, parser_type):
            raise ValueError(f"kind={kind!r} does not match parser={parser!r}")
        return cls(
            kind,
            parser,
            tuple(stored.get("date_parts", ())),
            tuple(stored.get("order", ())),
            dict(stored.get("aliases", {})),
            cls.from_json(stored["companion"]) if "companion" in stored else None,
        )


DEFAULT_SCHEMA = ColumnSchema("numeric", NumberParser())


def _pack_parser(parser: NumberParser | DateParser) -> dict[str, Any]:
    """Serialize as a model does, but without the fields that have their default value."""
    packed = OperationPacker().pack(parser)
    defaults = {attribute.name: attribute.default for attribute in fields(parser)}
    names = [name for name in packed["fields"] if getattr(parser, name) != defaults[name]]
    return packed | {"fields": {name: packed["fields"][name] for name in names}}
