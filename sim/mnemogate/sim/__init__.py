"""Simulators, verification and the host driver."""

from mnemogate.model.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    __name__,
    {
        "simulate": "simulation",
        "count_cycles": "simulation",
        "connect": "serial",
        "emulate": "emulator",
        "build": "bitstream",
        "verify": "verification",
    },
)
