"""The schema of a record of format 1, which stores none.

That release had no text features or codes, merged no spellings, and used a date only as a trend.
"""

import sys

from bench.data.schema import dates, numbers, type_inference, values
from bench.data.schema.column_schema import ColumnSchema
from bench.data.schema.numbers import NumberScan
from bench.data.schema.roles import ColumnRoles
from bench.data.table import Table
from bench.runtime.parsing import DateParser, NumberParser


def recover_schema(
    table: Table, name: str, roles: ColumnRoles, decimal: str | None
) -> ColumnSchema:
    """Return the schema that the first release applied to the column `name`."""
    raw_column = table.columns[name]
    if name in roles.ordinal:
        return ColumnSchema("ordinal", order=tuple(map(str, roles.ordinal[name])))
    if (
        name in roles.categorical
        or values.is_categorical(raw_column)
        or type_inference.is_id_column(table, name)
    ):
        return ColumnSchema("nominal")
    if name in roles.keep and dates.are_dates(raw_column):
        return ColumnSchema("date", DateParser(), ("trend",))
    scan = numbers.scan_column(raw_column, decimal)
    if "+" in scan.unit or scan.is_word.any() or (scan.unit and has_few_integers(scan)):
        return ColumnSchema("nominal")
    parser = NumberParser(
        scan.decimal or decimal or "", max_valid_abs=sys.float_info.max, ignores_units=True
    )
    return ColumnSchema("numeric", parser)


def has_few_integers(scan: NumberScan) -> bool:
    """Whether formats 1 and 2 took numbers with a unit, such as "36 months", for levels."""
    return len(scan.distinct_numbers) <= 10 and not (scan.distinct_numbers % 1).any()
