"""The front end's parameters, and the kernels that operate on consecutive frames (notebook 02)."""

from dataclasses import dataclass, replace
from functools import cache

import numba
import numpy as np

from spklib import audio
from spklib.errors import InputError


@dataclass(frozen=True)
class FrontEnd:
    """The parameters of feature extraction. docs/method.md says which defaults the thesis specifies.

    Attributes
    ----------
    rate : int
        The sample rate in Hz.
    frame, hop : int
        The frame length and the frame shift, in samples.
    order : int
        The order of linear prediction.
    coefficients : int
        The number of cepstral coefficients, from c(1) on.
    preemphasis : float
        The coefficient a of the filter 1 - a z^-1. Zero disables it.
    filters : int
        The number of triangular filters in the filterbank.
    low_hz, high_hz : float
        The edges of the filterbank.
    mel_scale : bool
        Whether the filters are spaced evenly in mel, rather than in Hz.
    energy_db : float
        A frame is speech if its energy is within this many dB of the loudest frame's.
    derivatives : int
        How many orders of deltas are appended.
    cmn : bool
        Whether to apply cepstral mean normalisation: the static coefficients' mean over the speech frames of each
        utterance is subtracted, after any affine transform.

    Raises
    ------
    InputError
        Unless 0 <= low_hz < high_hz <= rate / 2.
    """

    rate: int = audio.RATE
    frame: int = 240
    hop: int = 80
    order: int = 12
    coefficients: int = 12
    preemphasis: float = 0.0
    filters: int = 24
    low_hz: float = 100.0
    high_hz: float = 3800.0
    mel_scale: bool = True
    energy_db: float = 35.0
    derivatives: int = 2
    cmn: bool = False

    def __post_init__(self) -> None:
        if not self.low_hz >= 0:
            raise InputError(f"the mel band's low_hz must not be negative, got {self.low_hz}: pass 0 or more")
        if not self.high_hz > self.low_hz:
            raise InputError(
                f"the mel band's high_hz must exceed low_hz={self.low_hz}, got {self.high_hz}: widen the band"
            )
        if self.high_hz > self.rate / 2:
            raise InputError(
                f"the mel band's high_hz must be at most half the sample rate, got {self.high_hz}: "
                f"pass {self.rate // 2} or less"
            )

    def compute_frame_starts(self, sample_count: int) -> np.ndarray:
        """Return the index of each complete frame's first sample, shape (frame_count,), or raise InputError if none."""
        if sample_count < self.frame:
            raise InputError(
                f"the audio must be at least one frame of {self.frame} samples long, got {sample_count} samples: "
                "pass a longer recording"
            )
        return np.arange(0, sample_count - self.frame + 1, self.hop)


THESIS = FrontEnd()


def at_rate(front: FrontEnd, rate: int) -> FrontEnd:
    """Convert a front end to another sample rate.

    Parameters
    ----------
    front : FrontEnd
        The front end to convert.
    rate : int
        The new sample rate in Hz.

    Returns
    -------
    FrontEnd
        `front` itself if the rate is the same. Otherwise the frame length, frame shift and LP order are scaled with
        the rate, and the filterbank ends at 95% of half the rate.

    Examples
    --------
    >>> wideband = at_rate(THESIS, 16000)
    >>> wideband.frame, wideband.high_hz
    (480, 7600.0)
    """
    if rate == front.rate:
        return front
    return replace(
        front,
        rate=rate,
        frame=front.frame * rate // front.rate,
        hop=front.hop * rate // front.rate,
        order=front.order * rate // front.rate,
        high_hz=0.475 * rate,
    )


@cache
def get_hamming_window(length: int) -> np.ndarray:
    """Return the cached Hamming window of `length` samples, which the caller must not modify."""
    return np.hamming(length)


@numba.njit(cache=True, nogil=True, fastmath=True)
def compute_energies(x: np.ndarray, frame_starts: np.ndarray, frame_length: int) -> np.ndarray:
    """Return the sum of squared samples of each frame of `x` in float64, shape (frame_count,)."""
    energies = np.empty(len(frame_starts))
    for frame_index, start in enumerate(frame_starts):
        samples = x[start:]
        energy = 0.0
        for n in range(frame_length):
            energy += np.float64(samples[n]) ** 2
        energies[frame_index] = energy
    return energies


@numba.njit(cache=True, nogil=True)
def sum_central_differences(frames: np.ndarray, lag_1_weight: float, lag_2_weight: float) -> np.ndarray:
    """Return lag_1_weight (c[t+1] - c[t-1]) + lag_2_weight (c[t+2] - c[t-2]) for each row c[t] of `frames`.

    The first and last rows are repeated beyond the ends. The result has the shape and dtype of `frames`.
    """
    sums = np.empty_like(frames)
    last_index = len(frames) - 1
    for t in range(len(frames)):
        previous_1 = frames[max(t - 1, 0)]
        previous_2 = frames[max(t - 2, 0)]
        next_1 = frames[min(t + 1, last_index)]
        next_2 = frames[min(t + 2, last_index)]
        for i in range(frames.shape[1]):
            sums[t, i] = lag_1_weight * (next_1[i] - previous_1[i]) + lag_2_weight * (next_2[i] - previous_2[i])
    return sums
