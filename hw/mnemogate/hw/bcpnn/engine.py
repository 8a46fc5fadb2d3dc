"""The engine of every BCPNN core. Only its store differs between dense, sparse, frozen and pruned ones."""

from collections.abc import Mapping

from amaranth import Module
from amaranth.lib import wiring

from ..host import HostPort
from ..protocol import Protocol
from ..streams import engine_signature
from .addresses import ADDRESS_STAGES, AddressGenerator
from .lanes import LEAD, BiasPort
from .recall.accumulators import accumulate
from .recall.argmax import Argmax, argmax_latency
from .recall.scheduler import SCHEDULING, Scheduler
from .recall.slot_sums import SlotSums
from .recall.soft import MIX_STAGES, Depths, mixed
from .stores.store import Neighbours, Store


def sweep_clocks(store: Store) -> float:
    """How long a sweep keeps the address generator busy."""
    return store.lanes.rounds * store.lanes.round_clocks + store.stalls


def sweep_latency(store: Store) -> float:
    """Clocks from the start of a recall's sweep to the start of its next."""
    lanes = store.lanes
    last_token = sweep_clocks(store) - (lanes.round_clocks - lanes.round_tokens) - 1
    mixing = MIX_STAGES.latency - LEAD if lanes.is_soft else 0
    return ADDRESS_STAGES.latency + last_token + store.latency + mixing + argmax_latency(lanes) + SCHEDULING


class Engine(wiring.Component):
    """scheduler -> address generator -> store -> (soft: mixer) -> accumulators -> argmax -> scheduler

    `status` has the settings and counters at power-up.
    """

    def __init__(self, protocol: Protocol, store: Store, status: Mapping[str, float]) -> None:
        self._protocol, self._store, self._status = protocol, store, status
        super().__init__(engine_signature(protocol))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes = self._store.lanes
        host, biases = HostPort(m, self, self._protocol, self._status, cleared=None), BiasPort(lanes)
        m.submodules.scheduler = scheduler = Scheduler(lanes, self._protocol)
        m.submodules.addresses = addresses = AddressGenerator(lanes)
        m.submodules.store, m.submodules.sweep = store, sweep = Module(), Module()

        rows = self._store.build(store, Neighbours(host, scheduler, addresses, biases))
        if depths := Depths(sweep, lanes) if lanes.is_soft else None:
            rows = mixed(sweep, lanes, rows, depths)
        if by_slot := SlotSums(sweep, lanes, rows) if lanes.slots else None:
            m.d.comb += scheduler.is_held.eq(by_slot.is_wiping)
        argmax = Argmax(
            sweep, lanes, rows, by_slot.sums if by_slot else accumulate(sweep, lanes, rows), depths
        )

        wiring.connect(m, scheduler.jobs, addresses.jobs)
        wiring.connect(m, host.work, scheduler.work)
        wiring.connect(m, scheduler.results, wiring.flipped(host.results))
        m.d.comb += [
            host.idle.eq(scheduler.idle),
            scheduler.max_sweeps.eq(host.settings.max_sweeps),
            scheduler.current.eq(addresses.current),
            scheduler.changing.eq(addresses.changing),
            addresses.request.eq(scheduler.request),
            scheduler.verdict.eq(
                argmax.verdict(argmax.read_biases(self._store.biases, biases), host.settings)
            ),
            scheduler.score.eq(argmax.score()),
        ]
        return m
