"""How an RBF network is spread over lanes, and how long each part of the pipeline takes."""

from dataclasses import dataclass

from amaranth.lib import data

from mnemogate.model.rbf.config import RbfConfig

from ..casts import shape_of
from ..datapath import dsp_blocks, product_latency, total_latency
from .gaussian import gaussian_latency, gaussian_multipliers


@dataclass(frozen=True)
class Geometry:
    """Coordinate d belongs to lane `d % lanes`, and a centre takes `words` consecutive addresses."""

    config: RbfConfig
    lanes: int

    @property
    def words(self) -> int:
        return -(-self.config.inputs // self.lanes)

    @property
    def depth(self) -> int:
        return self.config.rows * self.words

    @property
    def word_layout(self) -> data.ArrayLayout:
        return data.ArrayLayout(shape_of(self.config.formats["input"]), self.lanes)

    @property
    def weights_layout(self) -> data.ArrayLayout:
        return data.ArrayLayout(shape_of(self.config.formats["weight"]), self.config.outputs)

    @property
    def _squaring(self) -> tuple[int, int]:
        return (self.config.formats["input"].width + 1,) * 2

    @property
    def _weighting(self) -> tuple[int, int]:
        return self.config.formats["weight"].width, self.config.formats["basis"].width

    @property
    def distance_latency(self) -> int:
        """From a centre's last address to its sum of squares."""
        return 4 + product_latency(*self._squaring) + total_latency(self.lanes)

    @property
    def basis_latency(self) -> int:
        return self.distance_latency + gaussian_latency(self.config)

    @property
    def product_latency(self) -> int:
        """From a centre's last address to its weighted basis values."""
        return self.basis_latency + product_latency(*self._weighting)

    @property
    def latency(self) -> int:
        """From a recall's last address to its response."""
        return self.product_latency + 3

    @property
    def multipliers(self) -> int:
        return (
            self.lanes * dsp_blocks(*self._squaring)
            + gaussian_multipliers(self.config)
            + self.config.outputs * dsp_blocks(*self._weighting)
        )
