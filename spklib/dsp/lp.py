"""Linear prediction (LP) by the autocorrelation method, in float64 (notebook 02).

A filter is a row (1, a_1, ..., a_p) for A(z) = 1 + Σ_k a_k z^-k. This is scipy's sign convention, and the opposite of
the thesis's equation 2.2.
"""

import numba
import numpy as np

CODEC_ORDER = 10  # of the filters that narrowband codecs transmit


@numba.njit(cache=True, nogil=True, fastmath=True)
def compute_autocorrelations(x: np.ndarray, frame_starts: np.ndarray, window: np.ndarray, order: int) -> np.ndarray:
    """Return r(0), ..., r(order) of each windowed frame, shape (frame_count, order + 1).

    A frame may extend beyond either end of `x`, where the samples are taken as zero.
    """
    frame_length = len(window)
    autocorrelations = np.empty((len(frame_starts), order + 1))
    frame = np.zeros(frame_length + order)
    for frame_index, start in enumerate(frame_starts):
        valid_start = max(0, -start)
        valid_stop = max(0, min(frame_length, len(x) - start))
        frame[:] = 0
        valid_part = frame[valid_start:valid_stop]
        samples = x[start + valid_start :]
        weights = window[valid_start:]
        for n in range(len(valid_part)):
            valid_part[n] = samples[n] * weights[n]
        for lag in range(order + 1):
            shifted = frame[lag:]
            total = 0.0
            for n in range(frame_length):
                total += frame[n] * shifted[n]
            autocorrelations[frame_index, lag] = total
    return autocorrelations


@numba.njit(cache=True, nogil=True, fastmath=True)
def solve_normal_equations(autocorrelations: np.ndarray) -> np.ndarray:
    """Return the LP filter for each row of `autocorrelations`, in the same shape (frame_count, order + 1)."""
    filters = np.zeros(autocorrelations.shape)
    for frame_index in range(len(filters)):
        _run_levinson_durbin(autocorrelations[frame_index], filters[frame_index])
    return filters


@numba.njit(cache=True, nogil=True, inline="always")
def _run_levinson_durbin(r: np.ndarray, a: np.ndarray) -> None:
    """Write the LP filter of the autocorrelation `r` into `a`, which must be zero."""
    a[0] = 1.0
    error = r[0]
    for m in range(1, len(r)):
        correlation = 0.0
        for i in range(m):
            correlation += a[i] * r[m - i]
        # For silence, or a tone already predicted to rounding error, a higher order would be unstable.
        if error <= 1e-12 * r[0] or abs(correlation) >= error:
            return
        reflection = -correlation / error
        for i in range(m // 2 + 1):
            lower = a[i]
            upper = a[m - i]
            a[i] = lower + reflection * upper
            a[m - i] = upper + reflection * lower
        error *= 1 - reflection**2


@numba.njit(cache=True, nogil=True, fastmath=True)
def compute_cepstra(filters: np.ndarray, coefficient_count: int) -> np.ndarray:
    """Return the cepstrum of 1 / A(z) for each row of `filters`, shape (frame_count, coefficient_count).

    The coefficients from c(1) on follow from the recursion c(n) = -a_n - Σ_{0<i<n} (i / n) c(i) a_{n-i}, which is the
    thesis's equation 2.9.
    """
    a = np.zeros((max(coefficient_count + 1, filters.shape[1]), len(filters)))
    a[: filters.shape[1]] = filters.T  # frames are the last axis, so that the inner loop vectorises over them
    c = -a[: coefficient_count + 1]
    for n in range(2, coefficient_count + 1):
        for i in range(1, n):
            c_n = c[n]
            c_i = c[i]
            a_n_minus_i = a[n - i]
            for t in range(len(filters)):
                c_n[t] -= i / n * c_i[t] * a_n_minus_i[t]
    return c[1:].T


@numba.njit(cache=True, nogil=True, fastmath=True)
def apply_pole_zero_filters(
    x: np.ndarray, numerators: np.ndarray, denominators: np.ndarray, subframe_length: int, delay: int
) -> np.ndarray:
    """Filter `x` by a different numerator / denominator in each subframe, and return float32 of the same shape.

    Both have shape (subframe_count, CODEC_ORDER + 1). Sample n uses row (n + delay) // subframe_length, and the filter
    state carries over between subframes.
    """
    inputs = np.zeros(CODEC_ORDER + len(x))
    inputs[CODEC_ORDER:] = x
    outputs = np.zeros(CODEC_ORDER + len(x))
    for n in range(len(x)):
        row = (n + delay) // subframe_length
        total = inputs[n + CODEC_ORDER]
        for i in range(CODEC_ORDER):
            lag = CODEC_ORDER - i
            total += numerators[row, lag] * inputs[n + i] - denominators[row, lag] * outputs[n + i]
        outputs[n + CODEC_ORDER] = total
    return outputs[CODEC_ORDER:].astype(np.float32)


def compute_envelope_db(filters: np.ndarray, point_count: int = 257) -> np.ndarray:
    """Compute the spectral envelope -20 log10 |A(z)| of LP filters.

    Parameters
    ----------
    filters : ndarray, shape (..., order + 1)
        LP filters.
    point_count : int
        The number of evenly spaced frequencies from 0 to half the sample rate.

    Returns
    -------
    ndarray, shape (..., point_count)
        Levels in dB.

    Examples
    --------
    >>> compute_envelope_db(np.array([1, -0.9]), 2).round(1).tolist()
    [20.0, -5.6]
    """
    return -20 * np.log10(np.abs(np.fft.rfft(filters, 2 * (point_count - 1))))


def compute_spectral_distance_db(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute the root-mean-square difference between the spectral envelopes of corresponding LP filters.

    Parameters
    ----------
    first, second : ndarray, shape (..., order + 1)
        LP filters.

    Returns
    -------
    ndarray, shape (...)
        Log-spectral distances in dB.
    """
    differences_db = compute_envelope_db(first) - compute_envelope_db(second)
    return np.sqrt(np.mean(differences_db**2, axis=-1))
