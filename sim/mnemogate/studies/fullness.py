"""How full a core makes a board."""

from mnemogate.hw.boards.estimates import Estimate

_USABLE_LOGIC = 0.95  # logic is only estimated, and a device that is nearly full may not route


def fullness(estimate: Estimate) -> float:
    """The share of the scarcest resource, with a margin on logic where `build` cannot drop lanes."""
    design = estimate.design
    if not estimate.ram_fits or design.lanes > min(design.lane_choices()):
        return estimate.excess
    return max(estimate.excess, estimate.luts / (_USABLE_LOGIC * estimate.board.capacity.luts))


def board_figures(estimate: Estimate) -> dict[str, object]:
    names = "fits", "ram_blocks", "ram_bits", "luts", "flip_flops", "dsps", "shortage"
    figures = {name: getattr(estimate, name) for name in names}
    return {"name": estimate.board.name, "lanes": estimate.design.lanes, **figures}
