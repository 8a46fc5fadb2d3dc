"""Real data that ships with our dependencies."""

import numpy as np
import pandas as pd
from matplotlib import cbook
from sklearn.datasets import load_digits

TERRAIN_CREDIT = "Elevations around the Jacksboro fault, from matplotlib's sample data."
DIGITS_CREDIT = (
    "Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak "
    "(UCI Machine Learning Repository), as shipped with scikit-learn."
)


def terrain() -> pd.DataFrame:
    """A row for each point of a 403 x 344 grid: `x`, `y` and `elevation` in metres."""
    with np.load(cbook.get_sample_data("jacksboro_fault_dem.npz", asfileobj=False)) as sample:
        elevation = sample["elevation"]
    y, x = np.indices(elevation.shape)
    return pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "elevation": elevation.ravel().astype(np.int64)})


def digits() -> pd.DataFrame:
    """1,797 images of 8 x 8: `pixel_0_0` to `pixel_7_7` from 0 to 16, and the `digit`."""
    data = load_digits()
    return pd.DataFrame(data.data.astype(np.int64), columns=data.feature_names).assign(digit=data.target)
