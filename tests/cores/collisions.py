"""A device may return anything for a word that is read while it is written. Simulators return the old word."""

from contextlib import contextmanager
from unittest import mock

from amaranth import Module, Mux, Signal, Value

from mnemogate.hw.ram import Ram


@contextmanager
def spoiled_collisions(spoil=lambda m, word: ~word):
    """Every `Ram` that is elaborated in here answers such a read with `spoil(m, old word)`."""
    elaborate = Ram.elaborate

    def spoiling(ram, platform):
        m, read_data = Module(), ram.read_data
        ram.read_data = Signal.like(read_data)
        m.submodules.sound = elaborate(ram, platform)
        word, ram.read_data = Value.cast(ram.read_data), read_data
        collided = Signal(reset_less=True)
        with m.If(ram.read_enable):
            m.d.sync += collided.eq(ram.write_enable & (ram.write_address == ram.read_address))
        m.d.comb += read_data.eq(Mux(collided, spoil(m, word), word))
        return m

    with mock.patch.object(Ram, "elaborate", spoiling):
        yield
