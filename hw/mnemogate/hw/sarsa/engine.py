"""The agent's engine: one pipeline that sums action values, and then adds the steps along the trace."""

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.utils import ceil_log2

from mnemogate.model.noise import narrow, next_noise
from mnemogate.model.sarsa import SarsaMachine
from mnemogate.model.sarsa.config import START, TERMINAL
from mnemogate.model.sarsa.kernels import action_draw, explores

from ..casts import limited, shape_of
from ..datapath import index_bits, product, register, times_constant, total
from ..host import HostPort
from ..packing import pack_words
from ..pipeline import Pipeline
from ..protocol import Protocol, Verb
from ..ram import Ram
from ..streams import engine_signature
from ..tilings.generator import constant_by_turn
from .layout import Layout
from .sequencer import Sequencer

_HOST_CLOCKS = 5  # for the host's address to pass the stages from `located` to the write


class SarsaEngine(wiring.Component):
    def __init__(self, protocol: Protocol, layout: Layout, machine: SarsaMachine) -> None:
        super().__init__(engine_signature(protocol))
        self._protocol, self._layout, self._machine, self._config = protocol, layout, machine, layout.config
        value, action = shape_of(layout.config.value), index_bits(layout.config.actions)
        self._greedy, self._action = Signal(action, name="greedy"), Signal(action, name="action")
        self._best, self._value = Signal(value, name="best"), Signal(value, name="value")
        self._error = Signal(shape_of(layout.config.error), name="error")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, machine = self._layout, self._machine
        self._host = host = HostPort(m, self, self._protocol, machine.status(), machine.state_words)
        self._pipeline = pipeline = Pipeline(m, layout.stages)
        is_decided, is_answering = Signal(), Signal()
        self._sequencer = sequencer = Sequencer(
            m, layout, host, pipeline["issue"], is_decided & ~is_answering
        )
        with m.If(pipeline["compared"]["ends_reads"] | sequencer.finishes):
            m.d.sync += is_decided.eq(~sequencer.finishes)
        with m.If(sequencer.finishes | (host.results.valid & host.results.ready)):
            m.d.sync += is_answering.eq(sequencer.finishes)
        m.d.comb += host.idle.eq(sequencer.is_idle & ~is_answering)

        is_weight, stores = self._host_access(m)
        words = self._lanes(m, self._addresses(m, is_weight, stores), stores & is_weight)
        selected = host.address[: ceil_log2(layout.lanes)]
        found = Cat(words).word_select(selected, layout.weight.width) if len(selected) else words[0]
        m.d.comb += host.found.weight.eq(register(m, Mux(is_weight, found, 0), "found"))
        self._sum(m, words)
        self._choose(m)
        if layout.learns:
            self._find_error(m)
        self._respond(m)
        return m

    def _host_access(self, m: Module) -> tuple[Value, Value]:
        """Whether the host's address is a weight's, and the clock in which its word is stored."""
        host, waited = self._host, Signal(range(_HOST_CLOCKS))
        m.d.sync += waited.eq(Mux(host.access & ~host.done, waited + 1, 0))
        m.d.comb += host.done.eq(waited == _HOST_CLOCKS - 1)
        return register(m, host.address < self._config.weights, "is_weight"), host.done & host.writing

    def _addresses(self, m: Module, is_weight: Value, stores: Value) -> list[Value]:
        """Each lane's address for a visit, at the stage `located`."""
        layout, host, fetched = self._layout, self._host, self._pipeline["fetched"]
        step = Signal(layout.step_layout)
        # The request outlasts its reads, so they need no copy of its levels.
        m.d.comb += [step.input.eq(host.work.payload.body.recall.input), step.action.eq(fetched["count"])]
        if layout.learns:
            remembered = self._trace(m, is_weight, stores)
            with m.If(fetched["from_trace"]):
                m.d.comb += step.eq(remembered)
        fetched.put(step=step)
        operand, located = self._pipeline["operand"], self._pipeline["located"]
        rows = layout.generator.build(m, operand["step"].input, operand["turn"]).rows
        firsts = [action * self._config.tiling.rows for action in range(self._config.actions)]
        operand.put(first_row=constant_by_turn(operand["step"].action, firsts))
        return [Cat(located["turn"][: layout.turn_bits], located["first_row"] + row) for row in rows]

    def _trace(self, m: Module, is_weight: Value, stores: Value) -> Value:
        """The trace's RAM and registers. Returns the step in the slot that was issued a clock ago."""
        layout, host, sequencer, settings = self._layout, self._host, self._sequencer, self._host.settings
        machine, shape, request = self._machine, layout.step_layout, host.work.payload.body.learn
        contents = (
            (machine.visited, shape["input"].shape.elem_shape),
            (machine.taken[:, None], len(self._action)),
        )
        m.submodules.trace = ram = Ram(shape.size, self._config.trace, pack_words(*contents))
        host_slot = register(
            m, Mux(is_weight, 0, host.address - self._config.weights), "host_slot", sequencer.slot.shape()
        )
        following = register(
            m, Mux(settings.newest == self._config.trace - 1, 0, settings.newest + 1), "following"
        )
        pushes, found = sequencer.finishes & sequencer.is_learning_step, data.View(shape, ram.read_data)
        m.d.comb += [
            ram.read_address.eq(Mux(host.active, host_slot, sequencer.slot)),
            ram.write_address.eq(Mux(host.active, host_slot, following)),
            ram.write_data.eq(
                Mux(host.active, Cat(host.word.input, host.word.action), Cat(request.input, self._action))
            ),
            ram.write_enable.eq(pushes | (stores & ~is_weight)),
            Cat(host.found.input, host.found.action).eq(Mux(is_weight, 0, ram.read_data)),
        ]
        restarts = request.event == START
        if self._config.rule == "q-learning":
            restarts |= self._action != self._greedy
        longer = Mux(restarts, 1, settings.remembered + (settings.remembered != self._config.trace))
        with m.If(pushes):
            m.d.sync += [
                settings.newest.eq(following),
                settings.remembered.eq(Mux(request.event == TERMINAL, 0, longer)),
            ]
        with m.If(host.clearing):
            m.d.sync += [settings.newest.eq(0), settings.remembered.eq(0)]
        return found

    def _lanes(self, m: Module, addresses: list[Value], stores: Value) -> list[Value]:
        """Each lane's weight at the stage `word`. An update adds the step to it there."""
        layout, host, format = self._layout, self._host, self._layout.weight
        located, read, word = (self._pipeline[name] for name in ("located", "read", "word"))
        lane_bits, write, words = ceil_log2(layout.lanes), word + 1, []
        step = self._step(m) if layout.learns else None
        stored = Mux(host.clearing, int(self._machine.declared[0].empty), host.word.weight)
        for lane, address in enumerate(addresses):
            contents: np.ndarray = self._machine.weights[lane :: layout.lanes]
            m.submodules[f"weights{lane}"] = ram = Ram(shape_of(format), layout.depth, contents)
            name, weight = f"address{lane}", Signal(shape_of(format), name=f"weight{lane}", reset_less=True)
            # A simulator reads X past the end of a RAM, where the trace's addresses would point.
            hosts = Mux(host.address < self._config.weights, host.address[lane_bits:], 0)
            located.put(**{name: Mux(host.active, hosts, address)[: len(ram.read_address)]})
            is_named = host.address[:lane_bits] == lane if lane_bits else 1
            m.d.comb += [ram.read_address.eq(read[name]), ram.write_address.eq(write[name])]
            m.d.comb += [ram.write_data.eq(stored), ram.write_enable.eq(stores & is_named)]
            m.d.sync += weight.eq(ram.read_data)
            if step is not None:
                self._update(m, ram, name, weight, step)
            words.append(weight)
        return words

    def _update(self, m: Module, ram: Ram, name: str, weight: Signal, step: Value) -> None:
        """Neighbouring steps of a trace share cells, so the three latest results are forwarded."""
        read, word, format = self._pipeline["read"], self._pipeline["word"], self._layout.weight
        result = Signal.like(weight, name=f"{weight.name}_new", reset_less=True)
        last, second, third = (
            register(
                m, (read + k)["updates"] & ((read + k)[name] == read[name]), f"{name}_hit{k}", reset=True
            )
            for k in (1, 2, 3)
        )
        written = register(m, result, f"{weight.name}_written")
        with m.If(second | third):
            m.d.sync += weight.eq(Mux(second, result, written))
        m.d.sync += result.eq(limited(Mux(register(m, last, f"{name}_hit"), result, weight) + step, format))
        with m.If((word + 1)["updates"]):
            m.d.comb += [ram.write_data.eq(result), ram.write_enable.eq(1)]

    def _step(self, m: Module) -> Value:
        """What an update adds to each of its weights, at the stage `word`."""
        layout, (gains, shift), word = self._layout, self._config.gains, self._pipeline["word"]
        scaling = word - 1 - layout.multiplying
        gain = Cat(constant_by_turn((scaling - 1)["count"], gains), Const(0, 1))
        scaled = product(m, self._error, register(m, gain, "gain").as_signed())
        step = narrow(scaled, shift, layout.weight.rounding_mode, self._host.settings.noise)
        return register(m, step, "step", signed(max(len(scaled) - shift, 0) + 1))

    def _sum(self, m: Module, words: list[Value]) -> None:
        summed, value = self._pipeline["summed"], total(m, words)
        if self._layout.turns > 1:
            part, value = value, Signal.like(self._value, name="accumulator", reset_less=True)
            m.d.sync += value.eq(Mux(summed["starts_visit"], 0, value) + part)
        self._pipeline["value"].put(value=value)

    def _choose(self, m: Module) -> None:
        """Keep the best action as the values pass, and the random one's value too."""
        stage, compared = self._pipeline["value"], self._pipeline["compared"]
        with m.If(stage["reads"] & ((stage["count"] == 0) | (stage["value"] > self._best))):
            m.d.sync += [self._best.eq(stage["value"]), self._greedy.eq(stage["count"])]
        with m.If(compared["ends_reads"]):
            m.d.sync += [self._value.eq(self._best), self._action.eq(self._greedy)]
        if not self._layout.learns:
            return
        settings, drawn_value = self._host.settings, Signal.like(self._value, name="drawn_value")
        drawn = register(m, times_constant(action_draw(settings.noise), self._config.actions) >> 8, "drawn")
        is_random = register(m, explores(settings.noise, settings.epsilon), "explores")
        with m.If(stage["reads"] & (stage["count"] == drawn)):
            m.d.sync += drawn_value.eq(stage["value"])
        with m.If(compared["ends_reads"] & is_random & self._sequencer.is_learning_step):
            m.d.sync += [self._value.eq(drawn_value), self._action.eq(drawn)]

    def _find_error(self, m: Module) -> None:
        """error = reward + discount Q(s', a') - Q(s, a)."""
        request, stage, (loss, shift) = (
            self._host.work.payload.body.learn,
            self._pipeline["value"],
            self._config.loss,
        )
        surplus = Signal(signed(len(self._value) + 1), name="surplus")
        reward = Signal.like(request.reward, name="reward")
        with m.If(self._pipeline["issue"]["looks_back"]):
            m.d.sync += reward.eq(request.reward)
        with m.If(stage["looks_back"]):
            m.d.sync += surplus.eq(reward - stage["value"])
        ahead = self._best if self._config.rule == "q-learning" else self._value
        is_terminal = register(m, request.event == TERMINAL, "is_terminal")
        kept = register(m, Mux(is_terminal, surplus, surplus + ahead), "undiscounted")
        lost = register(m, Mux(is_terminal, 0, times_constant(ahead, loss) >> shift), "lost")
        difference = register(m, kept - lost, "difference")
        with m.If(self._pipeline["difference"]["ends_reads"]):
            m.d.sync += self._error.eq(limited(difference, self._config.error))

    def _respond(self, m: Module) -> None:
        """The answer waits for the last update, so that a reset after it loses nothing."""
        host, sequencer, results = self._host, self._sequencer, self._host.results
        answer, learned = Signal(results.payload.shape(), name="answer"), Signal()
        m.d.comb += results.payload.eq(answer)
        with m.If(sequencer.finishes):
            m.d.sync += [answer.body.recall.action.eq(self._action), answer.body.recall.value.eq(self._value)]
            m.d.sync += answer.verb.eq(Mux(sequencer.is_learning_step, Verb.LEARN, Verb.RECALL))
        if self._layout.learns:
            m.d.comb += learned.eq(self._pipeline["word"]["finishes"] & (answer.verb == Verb.LEARN))
            with m.If(learned):
                m.d.sync += host.settings.noise.eq(next_noise(host.settings.noise))
        with m.If(results.ready):
            m.d.sync += results.valid.eq(0)
        with m.If(learned | (sequencer.finishes & ~sequencer.is_learning_step)):
            m.d.sync += results.valid.eq(1)
