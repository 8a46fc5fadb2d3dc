"""Tables in and out. See docs/tables.md."""

from .columns import find_columns, is_numeric, locate, split_targets, to_labels, to_numbers
from .reading import TableSource, read_table
from .writing import to_csv

__all__ = [
    "TableSource",
    "find_columns",
    "is_numeric",
    "locate",
    "read_table",
    "split_targets",
    "to_csv",
    "to_labels",
    "to_numbers",
]
