"""The CMAC as a scikit-learn classifier."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import FormatSpecs, Seed
from ..errors import InputError
from ..machine import Array
from ..memory import NotTrainedError
from ..tasks import Classifier, Labelled
from .base import BaseCmac
from .config import DEFAULT_BITS, MAX_OUTPUTS, CmacConfig
from .empty import empty_memory
from .encoding import CmacClassEncoding, no_rows
from .machine import BaseCmacMachine
from .parameters import Parameters, stated_inputs


class CmacClassifier(BaseCmac[CmacClassEncoding], Classifier[CmacClassEncoding, CmacConfig, BaseCmacMachine]):
    """A CMAC with a score for each class. It answers with the class that scores highest, and its margin.

    Parameters
    ----------
    tilings : how many weights a score adds up, 1 to 1,024.
    levels : steps that each input is quantised to. Without `cuts`, giving it asks for offset grids.
    ram_bits : the most RAM that the sizes left at "auto" may take.
    cuts : yes-or-no tests that each tiling makes, 1 to 8; 0 for offset grids.
    smoothing : `fit` adds tilings that each remove `1 / (1 + smoothing)` of the error.
    bounds : (low, high) of each input, to start without `fit`.
    classes : all the labels, if some will come only after the first call.
    bits : word length of the weights, 2 to 32; None for float arithmetic.
    formats : format, rounding and overflow of weight, target or rate.
    rate : share of the error that a step of `partial_fit` or of the core removes.
    passes : shuffled passes that `fit` makes over its table, once it has the tilings.
    leak : share of an active weight that each step takes away.
    decay_steps : step n has `rate / (1 + n / decay_steps)`.
    tunable_rate : let `configure(rate=...)` change the rate, for a multiplier in the core.
    random_state : seeds the search, the shuffles and stochastic rounding.
    """

    encoding_type = CmacClassEncoding

    def __init__(
        self,
        tilings: int | str = "auto",
        levels: int | Sequence[int] | str = "auto",
        *,
        ram_bits: int | None = None,
        cuts: int | str = "auto",
        smoothing: float | str = "auto",
        bounds: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        bits: int | None = DEFAULT_BITS,
        formats: FormatSpecs = None,
        rate: float | str = "auto",
        passes: int | str = "auto",
        leak: float = 0.0,
        decay_steps: int | None = None,
        tunable_rate: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.tilings = tilings
        self.levels = levels
        self.ram_bits = ram_bits
        self.cuts = cuts
        self.smoothing = smoothing
        self.bounds = bounds
        self.classes = classes
        self.bits = bits
        self.formats = formats
        self.rate = rate
        self.passes = passes
        self.leak = leak
        self.decay_steps = decay_steps
        self.tunable_rate = tunable_rate
        self.random_state = random_state

    def check_consistent(self) -> None:
        """Refuse columns or classes that do not fit the machine."""
        super().check_consistent()
        if len(self.encoding_.classes) != self.config_.classes:
            raise InputError("damaged: the classes do not match the machine")

    @property
    def _margin_step(self) -> float:
        config = self.config_
        return 1.0 if config.formats is None else config.arithmetic.margin.step

    def _fit(self, examples: Labelled) -> tuple[CmacClassEncoding, BaseCmacMachine]:
        examples = self._with_declared_classes(examples)
        trained, record = self._train(self._parameters_for(examples), examples.inputs, examples.units)
        encoding = CmacClassEncoding(
            inputs=trained.inputs, target=examples.target, classes=examples.classes, fit=record
        )
        return encoding, trained.machine

    def _start(self, first: Labelled) -> tuple[CmacClassEncoding, BaseCmacMachine]:
        first = self._with_declared_classes(first)
        stage, machine = empty_memory(self._parameters_for(first), first.inputs)
        return CmacClassEncoding(inputs=stage, target=first.target, classes=first.classes), machine

    def _empty(self) -> tuple[CmacClassEncoding, BaseCmacMachine]:
        if self.bounds is None or self.classes is None:
            raise NotTrainedError("a CmacClassifier needs bounds and classes to start without fit")
        inputs = stated_inputs(self.get_params())
        return self._start(Labelled(no_rows(inputs), np.empty(0, np.int64), ()))

    def _supports(self, levels: Array) -> Array:
        scores = self.local_machine().scores(levels)
        return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

    def _with_declared_classes(self, examples: Labelled) -> Labelled:
        if self.classes is None:
            return examples
        if np.ndim(self.classes) != 1:
            raise InputError(f"classes must list the labels, not {self.classes!r}")
        declared = np.asarray(self.classes)
        known = np.array(examples.classes) if examples.classes else declared[:0]
        return Labelled.of(examples.inputs, known[examples.units], [*known, *declared], examples.target)

    def _parameters_for(self, examples: Labelled) -> Parameters:
        classes = len(examples.classes)
        if classes < 2:
            raise InputError("y has only 1 class; name the others with `classes`")
        if classes > MAX_OUTPUTS:
            raise InputError(
                f"y has {classes:,} classes, over the limit of {MAX_OUTPUTS}; for a number, use Cmac"
            )
        return self._parameters(examples.inputs, 1 if classes == 2 else classes, classes)
