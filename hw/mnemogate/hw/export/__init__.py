"""The exported package: Verilog, its self-checking bench, a C driver, a FuseSoC core and a datasheet."""

from .names import DEFAULT_NAME, check_name
from .package import Export, export, export_files, read_export

__all__ = ["DEFAULT_NAME", "Export", "check_name", "export", "export_files", "read_export"]
