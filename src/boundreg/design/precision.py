"""Single-precision numbers, as the decimals that they were made from."""

import numpy as np

from boundreg.arrays import Floats

_POWERS_OF_TEN = 10.0 ** np.arange(64)
_BLOCK = 16_384  # temporaries stay in cache


def widen(values: np.ndarray) -> Floats:
    """As float64. A float32 0.3 gives 0.3, where a cast would give 0.30000001192."""
    if values.dtype.kind != "f" or values.dtype.itemsize >= 8:
        return values.astype(np.float64, copy=False)
    narrow = values.ravel()
    wide = np.empty(len(narrow))
    with np.errstate(all="ignore"):
        for start in range(0, len(narrow), _BLOCK):
            wide[start : start + _BLOCK] = _short_decimals(narrow[start : start + _BLOCK])
    return wide.reshape(values.shape)


def _short_decimals(narrow: np.ndarray) -> Floats:
    """Each value as a short decimal that is stored as it, or else exactly."""
    found = exact = narrow.astype(np.float64)
    exponent = np.floor(np.log10(np.abs(exact), where=exact != 0, out=np.zeros_like(exact)))
    exponent = np.where(np.isfinite(exponent), exponent, 0).astype(np.intp)
    sure_digits = np.finfo(narrow.dtype).precision
    for digits in (sure_digits + 1, sure_digits):
        places = digits - 1 - exponent
        # Negative powers of ten are inexact, so one of these is 1.
        up, down = (_POWERS_OF_TEN.take(power, mode="clip") for power in (places, -places))
        decimal = np.rint(exact * up / down) * down / up
        found = np.where(decimal.astype(narrow.dtype) == narrow, decimal, found)
    return found


def onto_bounds(values: Floats, bounds: tuple[float, float]) -> Floats:
    """Put on a bound the values that are that bound, after a passage through single precision."""
    for bound in bounds:
        with np.errstate(over="ignore"):
            single = np.array([bound], np.float32)
        for twin in {float(single[0]), float(widen(single)[0]), float(str(single[0]))}:
            # Further off, single precision is too coarse for these data to have been held in it.
            if 0 < abs(twin - bound) < 1e-6 * (bounds[1] - bounds[0]):
                values = np.where(values == twin, bound, values)
    return values
