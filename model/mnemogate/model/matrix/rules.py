"""Learning rules that need division, and so run on the host. Patterns, keys and targets are rows."""

import numpy as np
import scipy.linalg

from ..machine import Array

#: A key is dependent on the earlier ones if less than this share of its length is new.
_DEPENDENT = 1e-9

# MATLAB's newhop integrates Li, Michel and Porod's equation over one step of this length.
_STEP, _TAU = 0.15, 10.0


def pseudoinverse(keys: Array, targets: Array) -> Array:
    """W = D pinv(X): exact for independent keys, else the least-squares solution of least norm."""
    return np.linalg.lstsq(keys, targets)[0].T


def pseudo_hebb_pairs(residuals: Array, errors: Array, keys: Array, targets: Array) -> tuple[Array, Array]:
    """Extend the pairs `z = x - P x` and `e = d - W x` by these examples, one at a time.

    The z are orthogonal, so `P = sum of z z^T / z^T z` and `W = sum of e z^T / z^T z`.
    A key with z = 0 is skipped.
    """
    count = len(residuals)
    room = ((0, min(len(keys), keys.shape[1] - count)), (0, 0))
    z, e = np.pad(residuals, room), np.pad(errors, room)
    lengths = np.array([row @ row for row in z])
    for key, target in zip(keys, targets, strict=True):
        if count == len(z):
            break
        shares = z[:count] @ key / lengths[:count]
        residual = key - shares @ z[:count]
        # A second pass removes what rounding left of the earlier directions.
        shares += z[:count] @ residual / lengths[:count]
        residual = key - shares @ z[:count]
        if residual @ residual > _DEPENDENT**2 * (key @ key):
            z[count], e[count], lengths[count] = residual, target - shares @ e[:count], residual @ residual
            count += 1
    return z[:count], e[:count]


def pseudo_hebb(residuals: Array, errors: Array) -> Array:
    return errors.T @ (residuals / np.sum(residuals**2, axis=1, keepdims=True))


def projector(vectors: Array) -> Array:
    """The orthogonal projection onto the span of the rows."""
    basis = scipy.linalg.orth(vectors.T.astype(np.float64)) if len(vectors) else vectors.T
    return basis @ basis.T


def hopfield_projection(patterns: Array) -> Array:
    """The pseudoinverse rule, with no neuron feeding itself."""
    weights = projector(patterns)
    np.fill_diagonal(weights, 0)
    return np.where(np.abs(weights) < 1e-12, 0, weights)


def li_michel_porod(patterns: Array) -> Array:
    """`[W | b]` as MATLAB's newhop makes them: grow along the patterns' differences, decay across them."""
    along = projector((patterns[:-1] - patterns[-1]).astype(np.float64))
    across = np.eye(len(along)) - along
    decay = np.exp(-_TAU * _STEP)
    weights = np.exp(_STEP) * along + decay * across
    bias = (1 + _TAU) / _TAU * (1 - decay) * across @ patterns[-1]
    return np.column_stack([weights, bias])
