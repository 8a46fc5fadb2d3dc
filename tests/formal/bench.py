"""What every formal bench needs: free inputs, the design as Verilog, and claims about streams."""

import re

from amaranth import (
    Assert,
    Assume,
    Cat,
    ClockSignal,
    Const,
    Cover,
    Elaboratable,
    Instance,
    Module,
    Mux,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.asserts import AnySeq
from amaranth.lib.wiring import In

from mnemogate.hw.verilog import to_verilog


def anything(m, shape):
    """A signal that the solver chooses afresh on every clock."""
    value = Signal(shape, name="free")
    m.d.comb += value.eq(AnySeq(len(Value.cast(value))))
    return value


def select(key, values, default=0):
    for each, value in values.items():
        default = Mux(key == each, value, default)
    return default


def in_range(body, fields):
    """Whether the fields that begin at bit 0 are legal. By plain comparisons, unlike the shell's."""
    checks = [Const(1)]
    for field in fields:
        for high in field.highs:
            bits, body = body[: field.bits], body[field.bits :]
            value = bits.as_signed() if field.signed else bits
            checks.append((field.low <= value) & (value <= high))
    return Cat(checks).all()


class Bench(Elaboratable):
    """A design with claims about it. `build` adds both. The solver may raise the reset at any clock.

    `edit` changes the design's Verilog, to show that a proof can fail.
    """

    #: Yosys commands that let the solver choose some values, which can only make a proof harder to pass.
    abstraction = ()

    def __init__(self, edit=None):
        self.verilog, self._edit = [], edit or (lambda verilog: verilog)

    def elaborate(self, platform):
        self.m = Module()
        self.build(self.m)
        return self.m

    def place(self, component):
        """Add the component as the Verilog that a user would get. The solver drives all its inputs."""
        name, ports = f"design_{len(self.verilog)}", []
        verilog = to_verilog(component, name)
        self.verilog.append(self._edit(verilog))
        for path, member, value in component.signature.flatten(component):
            ports.append(("i" if member.flow == In else "o", "_".join(map(str, path)), Value.cast(value)))
            if member.flow == In:
                self.m.d.comb += value.eq(anything(self.m, len(Value.cast(value))))
        header = verilog.partition(f"module {name}(")[2].partition(")")[0].split(", ")
        clocking = {"clk": ClockSignal(), "rst": ResetSignal()}
        ports += [("i", port, signal) for port, signal in clocking.items() if port in header]
        self.m.submodules[name] = Instance(name, *ports)
        return component

    def assume(self, condition):
        self.m.d.comb += Assume(condition)

    def claim(self, name, condition):
        self.m.d.comb += Assert(condition, name)

    def cover(self, name, condition):
        self.m.d.comb += Cover(condition, name)

    def before(self, value):
        """The value a clock ago; zero at first and after a reset."""
        register = Signal(value.shape(), name="before")
        self.m.d.sync += register.eq(value)
        return register

    def is_steady(self, stream):
        """Whether the stream obeys the handshake: what was offered and not taken is offered still."""
        offered = Cat(stream.payload, stream.valid)
        return ~self.before(stream.valid & ~stream.ready) | (offered == self.before(offered))

    def newly_offered(self, stream):
        return stream.valid & ~self.before(stream.valid & ~stream.ready)

    def count(self, enters, leaves, most):
        """How many are inside, which is claimed never to go below 0 or above `most`."""
        inside = Signal(range(most + 2))
        self.m.d.sync += inside.eq(inside + enters - leaves)
        self.claim("nothing_comes_out_unasked", ~leaves | (inside != 0))
        self.claim("nothing_piles_up", inside <= most)
        return inside

    def follow(self, enters, leaves, inside, tag):
        """Whether a followed item leaves on this clock, if all leave in order, and its `tag` on entering.

        The solver picks the item, so what holds for that one holds for all.
        """
        m = self.m
        following, ahead, kept = Signal(), Signal.like(inside), Signal(len(tag))
        with m.If(~following):
            with m.If(enters & anything(m, 1)):
                m.d.sync += [following.eq(1), ahead.eq(inside - leaves), kept.eq(tag)]
        with m.Elif(leaves):
            m.d.sync += [following.eq(ahead != 0), ahead.eq(ahead - (ahead != 0))]
        return following & leaves & (ahead == 0), kept

    def deadline(self, is_late, clocks):
        """A lost item looks like one that never comes, so `is_late` may not hold for more than `clocks`."""
        waited = Signal(range(clocks + 2))
        self.m.d.sync += waited.eq(Mux(is_late, waited + 1, 0))
        self.claim("nothing_is_lost", waited <= clocks)

    def gather(self, beats, direction, moves):
        """A message's bits so far and its number of beats, which is counted to one past the longest."""
        m, most = self.m, direction.most_beats
        count, earlier = Signal(range(most + 1)), Signal(most * direction.beat_bits)
        whole = Signal.like(earlier)
        m.d.comb += whole.eq(earlier)
        for beat in range(most):
            with m.If(count == beat):
                m.d.comb += whole.word_select(beat, direction.beat_bits).eq(beats.payload.data)
        with m.If(moves):
            m.d.sync += [earlier.eq(whole), count.eq(Mux(beats.payload.last, 0, count + (count < most)))]
        return whole, count + 1


def moves(stream):
    return stream.valid & stream.ready


def replacing(old, new):
    """An `edit` that breaks a design in one place, given as a regular expression."""

    def edit(verilog):
        broken = re.sub(old, new, verilog, count=1)
        assert broken != verilog, f"the design has no {old}"
        return broken

    return edit
