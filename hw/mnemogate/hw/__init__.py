"""Amaranth cores, bus adapters, Verilog export and the synthesis flow."""
