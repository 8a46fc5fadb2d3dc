"""The input stage: from users' values to what a machine takes.

array, frame, dicts or file --read--> cells --encode--> levels     (`Stage`)
                                            --apply---> numbers    (`Scaling`)
"""

from .cells import Cells, Names, read_cells
from .columns import UNKNOWN, Binned, Bipolar, Categories, Column, LevelColumn, Scaled, Uniform, whole_range
from .stage import Columns, Scaling, Stage

__all__ = [
    "UNKNOWN",
    "Binned",
    "Bipolar",
    "Categories",
    "Cells",
    "Column",
    "Columns",
    "LevelColumn",
    "Names",
    "Scaled",
    "Scaling",
    "Stage",
    "Uniform",
    "read_cells",
    "whole_range",
]
