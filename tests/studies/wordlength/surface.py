"""A small study that most of these tests share."""

import numpy as np
import pandas as pd

from mnemogate.model import Cmac
from mnemogate.studies import Study

SIZES = {"tilings": 4, "levels": 24, "rate": 0.5, "passes": 4}


def surface(rows=1500):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(size=(2, rows))
    return pd.DataFrame({"x": x, "y": y, "height": np.sin(5 * x) * np.cos(3 * y) + rng.normal(0, 0.05, rows)})


def surface_study(checkpoints, table=None, memory=None, **options):
    options = {"jobs": 1, "folds": 2, "progress": False, "checkpoints": checkpoints} | options
    return Study(memory or Cmac(**SIZES), surface() if table is None else table, "height", **options)
