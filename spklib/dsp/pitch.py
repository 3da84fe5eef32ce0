"""Pitch and voicing strength by YIN's normalised difference function (de Cheveigné and Kawahara, 2002)."""

import math

import numba
import numpy as np

from spklib import audio
from spklib.dsp import simd
from spklib.dsp.frames import THESIS, FrontEnd

MIN_PITCH_HZ = 60
MAX_PITCH_HZ = 500
_VOICING_THRESHOLD = 0.7


def track_pitch(x: np.ndarray, front: FrontEnd = THESIS) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the pitch and the voicing strength of each frame.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    front : FrontEnd
        Supplies the framing.

    Returns
    -------
    pitch_hz : ndarray, shape (frame_count,)
        Interpolated on a logarithmic scale across unvoiced frames.
    voicing : ndarray, shape (frame_count,)
        From 0 for an aperiodic frame to 1 for a periodic one.

    Raises
    ------
    InputError
        If `x` is not finite mono audio of at least one frame.

    Examples
    --------
    >>> pitch_hz, voicing = track_pitch(np.sin(2 * np.pi * 200 * np.arange(4000) / 8000))
    >>> round(np.median(pitch_hz))
    200
    """
    x = audio.validate_audio(x)
    min_period = front.rate // MAX_PITCH_HZ
    max_period = front.rate // MIN_PITCH_HZ
    padded = np.pad(x, (max_period // 2, simd.round_up_to_width(max_period + 2)))
    padded /= max(x.max(), -x.min()) or 1
    lowpass = np.hanning(front.rate // 1300 + 1).astype(np.float32)  # the low harmonics show the period best
    filtered = np.convolve(padded, lowpass, "same")
    frame_starts = front.compute_frame_starts(len(x))
    segment_length = math.gcd(front.frame, front.hop)
    periods, voicing = _estimate_periods(filtered, frame_starts, front.frame, segment_length, min_period, max_period)
    voiced_indices = np.flatnonzero(voicing >= min(_VOICING_THRESHOLD, voicing.max()))
    log_pitch = np.interp(np.arange(len(periods)), voiced_indices, np.log(front.rate / periods[voiced_indices]))
    return np.exp(log_pitch), voicing


@numba.njit(cache=True, nogil=True, fastmath=True)
def _compute_difference_function(x: np.ndarray, length: int, out: np.ndarray) -> None:
    """Set out[lag] to the sum of (x[n] - x[n + lag])² over the first `length` samples."""
    out[:] = 0
    unrolled_length = length - length % 4
    for n in range(0, unrolled_length, 4):  # unrolled, to reduce the loads and stores of `out`
        x0 = x[n]
        x1 = x[n + 1]
        x2 = x[n + 2]
        x3 = x[n + 3]
        shifted = x[n:]
        for lag in range(len(out)):
            first_pair = (x0 - shifted[lag]) ** 2 + (x1 - shifted[lag + 1]) ** 2
            out[lag] += first_pair + (x2 - shifted[lag + 2]) ** 2 + (x3 - shifted[lag + 3]) ** 2
    for n in range(unrolled_length, length):
        out += (x[n] - x[n : n + len(out)]) ** 2


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _estimate_periods(
    x: np.ndarray, frame_starts: np.ndarray, frame_length: int, segment_length: int, min_period: int, max_period: int
) -> tuple:
    """Return each frame's period in samples, and its voicing strength.

    Frames overlap, so a frame's difference function is the sum of those of its segments, which a ring buffer holds.
    """
    periods = np.empty(len(frame_starts))
    voicing = np.empty(len(frame_starts))
    ring_buffer = np.empty((frame_length // segment_length, simd.round_up_to_width(max_period + 2)), np.float32)
    differences = np.empty(ring_buffer.shape[1], np.float32)
    cumulative = np.zeros(max_period + 2)
    normalised = np.ones(max_period + 2)
    computed_count = 0
    for frame_index, start in enumerate(frame_starts):
        first_segment = start // segment_length
        stop_segment = (start + frame_length) // segment_length
        for n in range(max(computed_count, first_segment), stop_segment):
            _compute_difference_function(x[n * segment_length :], segment_length, ring_buffer[n % len(ring_buffer)])
        computed_count = stop_segment
        differences[:] = 0
        for n in range(first_segment, stop_segment):
            segment_differences = ring_buffer[n % len(ring_buffer)]
            for lag in range(len(differences)):
                differences[lag] += segment_differences[lag]
        for lag in range(1, len(normalised)):
            cumulative[lag] = cumulative[lag - 1] + differences[lag]
        for lag in range(1, len(normalised)):
            normalised[lag] = (differences[lag] * lag + 1e-20) / (cumulative[lag] + 1e-20)

        # Take the first local minimum that is close to the global one: later ones are multiples of the period.
        threshold = normalised[min_period : max_period + 1].min() + 0.1
        period = min_period
        while normalised[period] > threshold or (period < max_period and normalised[period + 1] < normalised[period]):
            period += 1

        # Refine it by parabolic interpolation.
        left = normalised[period - 1]
        minimum = normalised[period]
        right = normalised[period + 1]
        offset = 0.5 * (left - right) / max(left - 2 * minimum + right, 1e-9)
        periods[frame_index] = period + min(max(offset, -0.5), 0.5)
        voicing[frame_index] = max(1 - minimum, 0)
    return periods, voicing
