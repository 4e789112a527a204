"""Reading a file of new rows in batches, and parsing them with a model's input schema."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.data.io.reader import read_batches
from bench.data.table import Table
from bench.models.export.notation import DAY_ORDER_HINT, DECIMAL_HINT, NotationDetector
from bench.models.export.table_input import (
    align_table,
    build_hints,
    parse_table,
    restore_percent_signs,
)
from bench.runtime.parsing import CategoryParser, InputSchema, ParsedRows
from bench.runtime.parsing.errors import (
    AmbiguousDateError,
    AmbiguousDecimalError,
    AmbiguousValueError,
    InvalidValueError,
    OnInvalid,
)
from bench.runtime.parsing.levels import to_text
from bench.spec.options import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.formatting import format_count, format_list

BATCH_ROWS = 10_000
MAX_LOOKAHEAD_BYTES = 2**26  # beyond this, looking ahead reads the file a second time

_MAX_SUGGESTIONS = 3  # per column
_HINTS: dict[type, str] = {
    AmbiguousDecimalError: DECIMAL_HINT,
    AmbiguousDateError: DAY_ORDER_HINT,
    AmbiguousValueError: "",
}
_INVALID_HINT = "Correct the value, or pass --on-invalid missing."


@dataclass
class BatchReader:
    """An iterable over the batches of a file, each as `(Table, ParsedRows)`.

    Attributes
    ----------
    input_schema : InputSchema
    path : Path
    spec : DatasetSpec
        The reading options that the user passed.
    on_invalid : {"error", "missing"}
        How to handle a value that is not a valid number or date.
    n_rows : int
        The number of rows yielded so far.
    """

    input_schema: InputSchema
    path: Path
    spec: DatasetSpec
    on_invalid: OnInvalid = "error"
    n_rows: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._detector = NotationDetector(self.input_schema, self.spec.decimal, self.spec.day_first)
        self._reader_notes: dict[str, None] = {}
        self._unseen_counts, self._invalid_counts = Counter[int](), Counter[int]()
        self._suggestions: defaultdict[int, dict[str, str]] = defaultdict(dict)
        self._empty_columns = set(self.input_schema.source_names)

    def __iter__(self) -> Iterator[tuple[Table, ParsedRows]]:
        for table in self._read_with_lookahead():
            parsed = self._parse_batch(table)
            self.n_rows += len(table.row_numbers)
            self._reader_notes |= dict.fromkeys(table.notes)
            self._unseen_counts.update(parsed.unseen)
            self._invalid_counts.update(parsed.invalid)
            self._empty_columns.intersection_update(self.input_schema.find_empty_columns(parsed))
            for j in parsed.unseen:
                self._collect_suggestions(j, table)
            yield table, parsed
        if not self.n_rows:
            raise UserError(f"{self.path.name} has no rows.")

    def format_notes(self) -> list[str]:
        """Describe the irregularities in the rows read so far."""
        schema, total = self.input_schema, format_count(self.n_rows, "row")
        sources = schema.sources or schema.names
        notes = [*self._reader_notes, *self._detector.format_notes()]
        for j, count in self._invalid_counts.most_common():
            if len(schema.feature_indices[sources[j]]) == 1:  # otherwise the words are levels
                notes.append(
                    f"Column {sources[j]!r} has an invalid value, parsed as missing, in "
                    f"{count:,} of {total}."
                )
        for j, count in self._unseen_counts.most_common():
            note = f"Column {sources[j]!r} has an unseen level in {count:,} of {total}."
            notes.append(note + format_suggestions(self._suggestions[j]))
        if empty := [repr(name) for name in schema.source_names if name in self._empty_columns]:
            subject = format_count(len(empty), "column is", "columns are")
            notes.append(f"{subject} empty: {format_list(empty)}.")
        return notes

    def _read_batches(self) -> Iterator[Table]:
        spec = self.spec
        if spec.header is None:  # as in training, since a few rows cannot show it
            spec = replace(spec, header=not self.input_schema.headerless_names)
        for table in read_batches(self.path, spec, BATCH_ROWS, build_hints(self.input_schema)):
            if len(table.row_numbers):
                aligned = align_table(self.input_schema, table)
                yield restore_percent_signs(self.input_schema, aligned)

    def _read_with_lookahead(self) -> Iterator[Table]:
        """Buffer batches until the notation of their ambiguous values is decided."""
        pending, pending_bytes, is_scanned = deque[Table](), 0, False
        for table in self._read_batches():
            pending.append(table)
            pending_bytes += sum(column.nbytes for column in table.columns.values())
            if not is_scanned:
                self._detector.add_batch(table)
                is_overfull = not self._detector.is_decided and pending_bytes > MAX_LOOKAHEAD_BYTES
                if is_overfull or self._detector.needs_rescan:
                    for scanned_table in self._read_batches():
                        self._detector.add_batch(scanned_table)
                    is_scanned = True
            if is_scanned or self._detector.is_decided:
                while pending:
                    yield pending.popleft()
                pending_bytes = 0
        yield from pending

    def _parse_batch(self, table: Table) -> ParsedRows:
        try:
            return parse_table(self._detector.adapt_schema(table), table, self.on_invalid)
        except InvalidValueError as error:
            hint = _HINTS.get(type(error.__cause__), _INVALID_HINT)
            message = error.format_message(table.row_numbers[error.row_index])
            raise UserError(f"{message} {hint}".rstrip()) from error

    def _collect_suggestions(self, feature_index: int, table: Table) -> None:
        parser, suggestions = (
            self.input_schema.parsers[feature_index],
            self._suggestions[feature_index],
        )
        name = (self.input_schema.sources or self.input_schema.names)[feature_index]
        if (
            isinstance(parser, CategoryParser)
            and parser.number_parser is None
            and name in table.columns
        ):
            for text in map(to_text, table.columns[name].unique().to_pylist()):
                if len(suggestions) == _MAX_SUGGESTIONS:
                    return
                if parser.parse_value(text) == len(parser.levels) and (
                    match := parser.suggest_level(text)
                ):
                    suggestions[text] = match


def format_suggestions(suggestions: dict[str, str]) -> str:
    """Format a sentence, with a leading space, from unseen spellings to their likely levels."""
    pairs = [f"{level!r} for {spelling!r}" for spelling, level in suggestions.items()]
    return f" Did you mean {format_list(pairs)}?" if pairs else ""
