"""The exported package: Verilog, its self-checking bench and its datasheet."""

from .package import DEFAULT_NAME, check_name, export, export_files

__all__ = ["DEFAULT_NAME", "check_name", "export", "export_files"]
