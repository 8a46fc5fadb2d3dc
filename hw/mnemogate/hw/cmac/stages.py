"""The registers that carry operations from stage to stage."""

from typing import Any

from amaranth import Module, Signal

#: The fields through which an operation has an effect. Only these are reset.
EFFECTS = ("answers", "stores", "stores_means", "updates", "averages", "is_back")


def staged(m: Module, operation: Any, name: str) -> Any:
    """`operation`, a clock later."""
    layout = operation.shape()
    later = Signal(layout, name=name)
    for field, member in layout:
        register = Signal(member.width, name=f"{name}_{field}", reset_less=field not in EFFECTS)
        m.d.sync += register.eq(operation[field])
        m.d.comb += later[field].eq(register)
    return later


def cancelled(m: Module, operation: Any, condition: Any) -> Any:
    """`operation`, with no effects if `condition` holds."""
    result = Signal(operation.shape())
    m.d.comb += result.eq(operation)
    with m.If(condition):
        m.d.comb += [result[field].eq(0) for field, _ in operation.shape() if field in EFFECTS]
    return result
