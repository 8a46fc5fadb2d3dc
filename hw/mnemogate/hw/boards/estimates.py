"""What a core takes of a board, known without synthesis."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from amaranth.lib import wiring

from mnemogate.hw.buses.catalog import OnBus
from mnemogate.hw.buses.ports import BareCore
from mnemogate.hw.buses.uart.wire import buffer_bytes
from mnemogate.hw.design import AnyDesign, RamUse

from .catalog import RESOURCE_NAMES, BlockRam, Board, Resources, find_board
from .logic import count_logic, small_ram

_COUNTED: dict[tuple[object, ...], Counter[str]] = {}


@dataclass(frozen=True)
class Estimate:
    """RAM and DSP blocks come from formulas, at once. The first look at the logic elaborates the core."""

    design: AnyDesign
    board: Board
    bus: str

    @cached_property
    def ram_blocks(self) -> int:
        return sum(ram.copies * ram_blocks(ram, self.board.family.ram) for ram in self._rams)

    @property
    def ram_bits(self) -> int:
        """Of the whole blocks."""
        return self.ram_blocks * self.board.family.ram.bits

    @property
    def dsps(self) -> int:
        """At most. If the board has too few, or its tools cannot time them, multipliers become logic."""
        wanted = self.design.multipliers()
        return wanted if self.board.family.has_dsp and wanted <= self.board.capacity.dsps else 0

    @property
    def luts(self) -> int:
        """As `build` counts them: on iCE40 logic cells, of which a flip-flop with no LUT takes one too."""
        return round(sum(cost * self.parts[part] for part, cost in self.board.family.lut_costs.items()))

    @property
    def flip_flops(self) -> int:
        has_lut_ram = self.board.family.ram.has_lut_ram
        return self.parts["register"] + (0 if has_lut_ram else self.parts["small RAM bit"])

    @property
    def ram_fits(self) -> bool:
        return self.ram_blocks <= self.board.capacity.ram_blocks

    @property
    def fits(self) -> bool:
        return self.excess <= 1

    @property
    def room(self) -> Resources:
        """The board's capacity, less the flip-flops that this core could not use."""
        capacity, family = self.board.capacity, self.board.family
        if not self.ram_fits:
            return capacity
        blocked = family.flip_flops_in_ram_slice * self.parts["small RAM slice"]
        usable = round(family.usable_flip_flops * capacity.flip_flops - blocked)
        return replace(capacity, flip_flops=max(usable, 1))

    @property
    def scarcest(self) -> str:
        """The field of `Resources` that limits the core. If the RAM is too large, logic is not counted."""
        names = ("ram_blocks", "luts", "flip_flops") if self.ram_fits else ("ram_blocks",)
        return max(names, key=lambda name: getattr(self, name) / getattr(self.room, name))

    @property
    def excess(self) -> float:
        """What the core needs of the scarcest resource, over what the board has."""
        return getattr(self, self.scarcest) / getattr(self.room, self.scarcest)

    @property
    def shortage(self) -> str | None:
        """Why it does not fit, in words."""
        name = self.scarcest
        needed, available = getattr(self, name), getattr(self.room, name)
        if self.fits:
            return None
        has = "has" if available == getattr(self.board.capacity, name) else "has room for"
        return (
            f"needs about {needed:,} {RESOURCE_NAMES[name]}, and the {self.board.title} {has} {available:,}"
        )

    def __str__(self) -> str:
        capacity = self.board.capacity
        verdict = "it fits" if self.fits else f"too many {RESOURCE_NAMES[self.scarcest]}, so it does not fit"
        verdict += " without raw inputs" * (self.fits and not self.design.raw)
        return (
            f"{self.board.title}: about {self.luts:,} of {capacity.luts:,} LUTs, {self.ram_blocks:,} of "
            f"{capacity.ram_blocks} RAM blocks and at most {self.dsps} DSP blocks; {verdict}"
        )

    @cached_property
    def parts(self) -> Counter[str]:
        """How many there are of each part that `Family.lut_costs` prices."""
        design, family = self.design, self.board.family
        key = type(design), design.fingerprint, design.lanes, self.bus, family.lut_inputs
        if key not in _COUNTED:
            _COUNTED[key] = count_logic(self._component(), family.lut_inputs)
        parts = _COUNTED[key].copy()
        if self.dsps:
            del parts["product"]
        for ram in self._rams:
            if blocks := ram_blocks(ram, family.ram):
                shapes = [depth for depth, width in family.ram.shapes if width * blocks >= ram.width]
                parts["RAM multiplexer"] += ram.copies * ram.width * (_ceil(ram.depth, max(shapes)) - 1)
            else:
                parts.update(
                    small_ram(ram.depth, ram.width * ram.copies)
                    if ram.writable
                    else {"small ROM bit": ram.bits}
                )
                parts["register"] += ram.copies * ram.width
        return parts

    def _component(self) -> wiring.Component:
        if self.bus == "stream":
            return self.design.core()
        return BareCore(self.design) if self.bus == "ports" else OnBus(self.design, self.bus)

    @cached_property
    def _rams(self) -> list[RamUse]:
        frames = RamUse("frames", buffer_bytes(self.design.protocol), 8, copies=2)
        return self.design.rams() + [frames] * (self.bus == "uart" and not self.board.family.has_spram)


def estimate(design: AnyDesign, board: str | Board, bus: str | None = None) -> Estimate:
    """For the core behind `bus`: by default the UART where the board has a pinout, and otherwise AXI."""
    board = find_board(board)
    return Estimate(design, board, bus or board.default_bus)


def ram_blocks(ram: RamUse, block: BlockRam) -> int:
    """The blocks of one copy. As Yosys does, it packs slices of a deep RAM side by side in a wide shape."""

    def blocks_in(depth: int, width: int) -> int:
        has_enables = width >= block.enables_from
        unit = (block.byte if has_enables else width) if ram.writable else 1
        padded = ram.parts * _ceil(ram.width // ram.parts, unit) * unit
        return _ceil(_ceil(ram.depth, depth) * padded, width)

    blocks = min(blocks_in(*shape) for shape in block.shapes)
    worth_a_block = block.soft_ram_bits if ram.writable else block.soft_rom_bits
    return blocks if ram.weights or ram.depth * ram.width > worth_a_block * blocks else 0


def _ceil(amount: int, unit: int) -> int:
    return -(-amount // unit)
