"""Simulators, verification and the host driver."""
