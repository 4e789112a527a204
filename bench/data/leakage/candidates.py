"""A grouping that is proposed for testing."""

from dataclasses import dataclass

from bench.utils.splitting import GroupingKind
from bench.utils.types import Indices


@dataclass(frozen=True, eq=False)
class GroupingCandidate:
    """Rows that may be dependent.

    Attributes
    ----------
    groups
        The group label of each row.
    subject
        What the rows of a group are, as the subject of a note.
    ignored_columns
        Indices of the features that define the groups. The probe omits them, as holding out a real
        category would lower its accuracy too.
    """

    kind: GroupingKind
    groups: Indices
    subject: str
    column: str | None = None
    ignored_columns: frozenset[int] = frozenset()
