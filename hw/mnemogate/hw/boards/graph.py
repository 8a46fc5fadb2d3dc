"""A graph of simple gates, and a quick count of the LUTs that would cover it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto

#: Twice a node's number, plus one if it is inverted. Node 0 is the constant, so 0 is low and 1 is high.
Bit = int


class Kind(Enum):
    SOURCE = auto()  # a port or a RAM's output
    REGISTER = auto()
    AND = auto()
    XOR = auto()
    MUX = auto()
    SUM = auto()  # one bit of a carry chain
    CARRY = auto()  # the same in a comparison, which has no sum
    PRODUCT = auto()  # one bit of one factor times one of the other


_LOGIC = (Kind.AND, Kind.XOR, Kind.MUX)


class Graph:
    """Constants are folded and equal gates are shared as they are added."""

    def __init__(self) -> None:
        self.kinds = [Kind.SOURCE]
        self.inputs: list[Sequence[Bit]] = [()]
        self._shared: dict[tuple[object, ...], Bit] = {}

    def new(self, kind: Kind, inputs: Sequence[Bit] = ()) -> Bit:
        self.kinds.append(kind)
        self.inputs.append(inputs)
        return 2 * len(self.kinds) - 2

    def shared(self, kind: Kind, *inputs: Bit) -> Bit:
        key = kind.value, inputs
        return self._shared.get(key) or self._shared.setdefault(key, self.new(kind, inputs))

    def both(self, a: Bit, b: Bit) -> Bit:
        a, b = (a, b) if a < b else (b, a)
        if a == 0 or a == b ^ 1:
            return 0
        return b if a in (1, b) else self.shared(Kind.AND, a, b)

    def either(self, a: Bit, b: Bit) -> Bit:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def differ(self, a: Bit, b: Bit) -> Bit:
        low, high = sorted((a & ~1, b & ~1))
        plain = 0 if low == high else self.shared(Kind.XOR, low, high) if low else high
        return plain ^ (a ^ b) & 1

    def mux(self, select: Bit, if_high: Bit, if_low: Bit) -> Bit:
        if select < 2 or if_high == if_low:
            return if_high if select == 1 else if_low
        if if_high < 2:
            return self.either(select, if_low) if if_high else self.both(select ^ 1, if_low)
        if if_low < 2:
            return self.mux(select ^ 1, if_low, if_high)
        return self.shared(Kind.MUX, select, if_high, if_low)

    def all_of(self, bits: Iterable[Bit]) -> Bit:
        layer = list(bits) or [1]
        while len(layer) > 1:
            layer = [*map(self.both, layer[::2], layer[1::2], strict=False), *layer[len(layer) // 2 * 2 :]]
        return layer[0]

    def any_of(self, bits: Iterable[Bit]) -> Bit:
        return self.all_of(bit ^ 1 for bit in bits) ^ 1

    def add(self, a: Sequence[Bit], b: Sequence[Bit], carry: Bit, kind: Kind = Kind.SUM) -> list[Bit]:
        """The bits of a sum, and then its carry. Constant ends and repeated signs cost nothing."""
        total: list[Bit] = []
        for index, (x, y) in enumerate(zip(a, b, strict=True)):
            if carry < 2 and carry in (x, y):
                total.append(x ^ y ^ carry)
            elif x < 2 and x == y:
                total.append(carry)
                carry = x
            elif index > 1 and (x, y) == (a[index - 1], b[index - 1]) == (a[index - 2], b[index - 2]):
                total.append(total[-1])
            else:
                total.append(self.shared(kind, x, y, carry))
                carry = total[-1]  # one cell makes both
        return [*total, carry]

    def count(self, outputs: Iterable[Bit], lut_inputs: int) -> Counter[str]:
        """What the outputs depend on: "lut", "lone register", and the nodes that are no logic, by kind."""
        outputs = list(outputs)
        readers = self._readers(outputs)
        cuts = self._cuts(readers, lut_inputs)
        kinds, counts = self.kinds, Counter[str]()
        used, waiting = Counter(bit >> 1 for bit in outputs), list({bit >> 1 for bit in outputs})
        while waiting:
            node = waiting.pop()
            counts["lut" if node in cuts else kinds[node].name.lower()] += 1
            for source in cuts[node] if node in cuts else {bit >> 1 for bit in self.inputs[node]}:
                used[source] += 1
                if used[source] == 1:
                    waiting.append(source)
        inverted = set()
        for node in used:
            if kinds[node] is Kind.REGISTER:
                source = self.inputs[node][0] >> 1
                is_lone = kinds[source] in (Kind.SOURCE, Kind.REGISTER) or used[source] > 1 + (
                    kinds[source] is Kind.SUM
                )
                counts["lone register"] += is_lone
            elif kinds[node] in (Kind.SUM, Kind.CARRY):
                inverted |= {bit for bit in self.inputs[node] if bit > 1 and bit & 1 and bit >> 1 not in cuts}
        counts["inverter"] = len(inverted)
        return counts

    def _readers(self, outputs: list[Bit]) -> list[int]:
        """How many live nodes read each node."""
        readers, waiting = [0] * len(self.kinds), list(outputs)
        while waiting:
            node = waiting.pop() >> 1
            readers[node] += 1
            if readers[node] == 1:
                waiting += self.inputs[node]
        return readers

    def _cuts(self, readers: list[int], lut_inputs: int) -> dict[int, set[int]]:
        """The inputs of a LUT for each live gate. It takes in gates with few readers, while they fit."""
        cuts: dict[int, set[int]] = {}
        for node, kind in enumerate(self.kinds):
            if readers[node] and kind in _LOGIC:
                cut = {bit >> 1 for bit in self.inputs[node]}
                inner = [source for source in cut if source in cuts and readers[source] <= 2]
                for source in sorted(inner, key=lambda source: (readers[source], len(cuts[source]))):
                    if len(wider := cut - {source} | cuts[source]) <= lut_inputs:
                        cut = wider
                cuts[node] = cut
        return cuts
