"""Amaranth cores, bus adapters, Verilog export and the synthesis flow."""

from mnemogate.model.lazy import lazy_names

__getattr__, __all__ = lazy_names(__name__, {"design_for": "design"})
