"""What the CMAC regressor and classifier share."""

from typing import Any, Self

from sklearn.utils import Tags

from ..arguments import FormatSpecs
from ..errors import InputError, check_number
from ..inputs import Cells, Uniform
from ..machine import Array
from ..memory import Usage
from ..tasks.supervised import Supervised
from ..tilings import Cuts, Grids, Splines
from . import summary
from .config import DEFAULT_BITS, CmacConfig
from .encoding import CmacClassEncoding, CmacEncoding, FitRecord
from .fitting import Trained, fitted
from .fitting.columns import levels_of
from .machine import BaseCmacMachine, CmacMachine, FloatCmacMachine
from .parameters import CHOOSABLE, Parameters
from .quantizing import quantized
from .rank import CmacRank, rank_of


class BaseCmac[EncodingT: CmacEncoding | CmacClassEncoding](
    Supervised[EncodingT, CmacConfig, BaseCmacMachine]
):
    machine_types = (CmacMachine, FloatCmacMachine)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def weights_(self) -> Array:
        """The weights that answer, as (outputs, tilings, cells of a tiling), for targets scaled to -1..1."""
        config = self.config_
        values = self.local_machine().answering_values()
        return values.reshape(config.outputs, -1, config.tilings).swapaxes(1, 2)

    def configure(self, **settings: object) -> Self:
        """Change `learning`, `layer`, `depth`, `rate` or `steps`, or `restart` the second layer."""
        if "rate" in settings:
            config = self.config_
            if not config.tunable_rate:
                raise InputError("this CMAC's rate is fixed; make it with tunable_rate=True")
            if config.formats is not None:
                format = config.formats["rate"]
                rate = check_number("rate", settings.pop("rate"), format.step / 2, 2)
                settings["rate_code"] = int(format.encode(rate))
        return super().configure(**settings)

    def status(self) -> dict[str, Any]:
        """The run-time settings and the counters."""
        status, formats = super().status(), self.config_.formats
        if formats and "rate_code" in status:
            status["rate"] = status["rate_code"] * formats["rate"].step
        return status

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """A fixed-point twin. Under 16 bits, the weights' point goes where it loses least."""
        bits = DEFAULT_BITS if bits is None else bits
        machine = quantized(self.local_machine(), bits, formats)
        changes = {name: getattr(machine.config, name) for name in ("rule", "division", "depth")}
        changes |= {"bits": bits, "formats": {name: format.spec for name, format in machine.formats.items()}}
        return self.with_machine(machine).set_params(**self._own(changes))

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same sizes in float, with every automatic choice pinned."""
        return super().float_parameters() | self._pinned() | {"ram_bits": None}

    def smaller(self) -> list[dict[str, object]]:
        """Changes to `float_parameters` that each make the core a step cheaper."""
        tiling = self.config_.tiling
        changes: list[dict[str, Any]] = []
        if isinstance(tiling, Splines):
            fewer = tuple(max(span // 2 * tiling.colours - tiling.degree, 1) for span in tiling.spans)
            changes += [{"intervals": fewer}] * (max(tiling.spans) > 1)
            changes += [{"degree": 1}] * (tiling.degree > 1) + [{"interactions": min(tiling.axes - 1, 2)}] * (
                tiling.axes > 1
            )
        elif isinstance(tiling, Cuts):
            changes += [{"tilings": tiling.tilings // 2}] * (tiling.tilings > 1)
            changes += [{"cuts": tiling.tests - 1}] * (tiling.tests > 1)
        else:
            coarser = {"levels": tuple((count + 1) // 2 for count in tiling.levels)}
            changes += [coarser | {"tilings": tiling.tilings // 2}] * (tiling.tilings > 1)
            changes += [coarser] * (max(tiling.levels) > tiling.tilings + 1)
            changes += [{"hash_size": tiling.cells // 2}] * (tiling.hashed and tiling.rows > 1)
        return [change for change in changes if self._own(change) == change]

    def profile(self) -> dict[str, Usage]:
        """How each quantity has used its format."""
        return summary.profile(self.local_machine())

    def describe(self) -> dict[str, str]:
        """Sizes, choices and scaling in words."""
        return summary.describe(self.current().encoding_, self.config_)

    def plasticity(self) -> CmacRank:
        """The rank of the association matrix: how many points can be given any values at once."""
        return rank_of(self.config_)

    def weight_image(self) -> tuple[str, Array]:
        """A caption, and a picture of the first output's weights."""
        return summary.weight_image(self.local_machine())

    def check_consistent(self) -> None:
        """Refuse columns that do not fit the machine."""
        if self.encoding_.inputs.levels != self.config_.levels:
            raise InputError("damaged: the inputs' levels do not match the tilings")

    def _parameters(self, inputs: Cells, outputs: int, classes: int = 0) -> Parameters:
        values = self.get_params()
        if hasattr(self, "machine_") and not isinstance(self.machine_, BaseCmacMachine):
            # A chip's sizes and formats are not to be chosen.
            pinned = self._pinned() | {"formats": self.config_.formats}
            values |= {name: value for name, value in pinned.items() if name not in ("bounds", "passes")}
        return Parameters(values, tuple(map(inputs.name, range(inputs.width))), outputs, classes)

    def _train(self, parameters: Parameters, inputs: Cells, targets: Array) -> tuple[Trained, FitRecord]:
        trained = fitted(parameters, inputs, targets)
        tiling, collisions = trained.machine.config.tiling, None
        if isinstance(tiling, Grids) and tiling.hashed:
            collisions = tiling.collision_rate(levels_of(trained.inputs, inputs))
        chosen = tuple(name for name in CHOOSABLE if name not in parameters.given)
        return trained, FitRecord(chosen, trained.passes, trained.smoothing, collisions)

    def _pinned(self) -> dict[str, object]:
        config, encoding = self.config_, self.current().encoding_
        tiling, record, columns = config.tiling, encoding.fit, encoding.inputs.columns
        pinned: dict[str, Any] = {"rate": config.rate}
        if isinstance(tiling, Cuts):
            pinned |= {"tilings": tiling.tilings, "cuts": tiling.tests}
        elif isinstance(tiling, Splines):
            pinned |= {"degree": tiling.degree, "intervals": tiling.intervals, "interactions": tiling.axes}
            pinned |= {"tilings": "auto", "levels": tiling.levels}
        else:
            pinned |= {"tilings": tiling.tilings, "levels": tiling.levels, "hash_size": tiling.hash_size}
        pinned |= {
            name: value for name in ("passes", "smoothing") if (value := getattr(record, name)) is not None
        }
        if len(bounds := [(each.low, each.high) for each in columns if isinstance(each, Uniform)]) == len(
            columns
        ):
            pinned["bounds"] = tuple(bounds)
        return self._own(pinned)

    def _own(self, parameters: dict[str, object]) -> dict[str, object]:
        """Those that this estimator has."""
        return {name: value for name, value in parameters.items() if name in self._get_param_names()}
