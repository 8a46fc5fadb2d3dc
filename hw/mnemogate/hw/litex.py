"""An exported core as a peripheral of a LiteX system. It needs the `litex` extra."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect import wishbone
from migen import ClockSignal, Instance, ResetSignal
from migen.fhdl.specials import Special

from mnemogate.model.errors import InputError
from mnemogate.model.storage import PathLike

from .buses.registers import WORD_BITS, RegisterMap
from .export import read_export


class _DataFile(Special):
    """A file that LiteX writes beside its Verilog, where every toolchain finds LiteX's own ROM contents."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    @staticmethod
    def emit_verilog(file: _DataFile, names: object, add_data_file: Callable[[str, str], str]) -> str:
        add_data_file(file.path.name, file.path.read_text())
        return ""


def add_core(soc: Any, directory: PathLike, *, origin: int | None = None) -> SoCRegion:
    """Put the core of a `--bus wishbone` export on `soc`'s bus, and return its region.

    The region has the core's name, so LiteX's `mem.h` defines `NAME_BASE` for the driver's `NAME_mapped`.
    """
    package, rtl = read_export(directory), Path(directory) / "rtl"
    if package.bus != "wishbone":
        raise InputError(f"{directory} was exported with --bus {package.bus}; LiteX needs --bus wishbone")
    soc.platform.add_source(str(rtl / f"{package.name}.v"))
    soc.specials += [_DataFile(path) for path in sorted(rtl.glob(f"{package.name}__*.mem"))]

    bus = wishbone.Interface(data_width=WORD_BITS, address_width=32, addressing="word")
    address_bits = RegisterMap(package.design.protocol).address_bits
    soc.specials += Instance(
        package.name,
        i_clk=ClockSignal(),
        i_rst=ResetSignal(),
        i_wb_cyc_i=bus.cyc,
        i_wb_stb_i=bus.stb,
        i_wb_we_i=bus.we,
        i_wb_adr_i=bus.adr[:address_bits],
        i_wb_sel_i=bus.sel,
        i_wb_dat_i=bus.dat_w,
        o_wb_dat_o=bus.dat_r,
        o_wb_ack_o=bus.ack,
    )
    region = SoCRegion(origin=origin, size=WORD_BITS // 8 << address_bits, cached=False)
    soc.bus.add_slave(package.name, bus, region)
    return soc.bus.regions[package.name]
