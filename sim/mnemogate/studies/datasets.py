"""Real data that ships with our dependencies, and a simulated sensor."""

import numpy as np
import pandas as pd
from matplotlib import cbook
from sklearn.datasets import load_digits

from mnemogate.model.machine import Array

DIGITS_CREDIT = (
    "Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak "
    "(UCI Machine Learning Repository), as shipped with scikit-learn."
)


def terrain() -> pd.DataFrame:
    """The Jacksboro fault, from matplotlib's sample data: `x`, `y` and `elevation` in metres, 403 x 344."""
    with np.load(cbook.get_sample_data("jacksboro_fault_dem.npz", asfileobj=False)) as sample:
        elevation = sample["elevation"]
    y, x = np.indices(elevation.shape)
    return pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "elevation": elevation.ravel().astype(np.int64)})


def digits() -> pd.DataFrame:
    """1,797 images of 8 x 8: `pixel_0_0` to `pixel_7_7` from 0 to 16, and the `digit`."""
    data = load_digits()
    return pd.DataFrame(data.data.astype(np.int64), columns=data.feature_names).assign(digit=data.target)


def calibration() -> pd.DataFrame:
    """A simulated pressure sensor on a test bench: 21 x 9 set-points, each measured four times.

    `adc` and `temp` are 12-bit codes, which jitter a little between repeats. `kpa` has a noise of 0.1.
    """
    rng = np.random.default_rng(0)
    set_points = np.stack(np.meshgrid(np.linspace(0, 4095, 21), np.linspace(0, 4095, 9))).reshape(2, -1)
    codes = np.repeat(set_points, 4, axis=1)
    adc, temp = (codes + rng.normal(0, 3, codes.shape)).round().clip(0, 4095).astype(np.int64)
    return pd.DataFrame({"adc": adc, "temp": temp, "kpa": pressure(adc, temp) + rng.normal(0, 0.1, len(adc))})


def pressure(adc: Array, temp: Array) -> Array:
    """The true pressure of the simulated sensor, in kPa. Its gain and offset drift with temperature."""
    u, v = (adc - 2048) / 2048, (temp - 2048) / 2048
    x = (u - 0.04 * v - 0.015 * v**2) / (1 - 0.1 * v + 0.02 * v**2)
    return 500 + 420 * (x + 0.05 * x**2 + 0.03 * x**3)
