"""Kaldi's log mel filterbank (fbank), the input of pretrained embedding extractors (notebook 12)."""

from functools import cache

import numpy as np
import scipy.fft

from spklib.dsp.frames import FrontEnd, at_rate

FRONT_END = FrontEnd(rate=16000, frame=400, hop=160, preemphasis=0.97, filters=80, low_hz=20, high_hz=8000)
_WINDOWS = {"povey": lambda length: np.hanning(length) ** 0.85, "hamming": np.hamming}


@cache
def _build_window(name: str, length: int) -> np.ndarray:
    return _WINDOWS[name](length).astype(np.float32)


@cache
def _build_mel_filters(rate: int, band_count: int, fft_length: int) -> np.ndarray:
    """Return the filters, shape (bin_count, band_count). They are triangular in mel; `bands.filterbank`'s in Hz."""
    edges = np.linspace(np.log(700 + FRONT_END.low_hz), np.log(700 + rate / 2), band_count + 2)
    bin_positions = np.log(700 + np.fft.rfftfreq(fft_length, 1 / rate))
    filters = [np.interp(bin_positions, edges[band : band + 3], [0, 1, 0]) for band in range(band_count)]
    return np.array(filters, np.float32).T


def compute_fbank(
    x: np.ndarray, *, rate: int = FRONT_END.rate, band_count: int = FRONT_END.filters, window: str = "povey"
) -> np.ndarray:
    """Compute Kaldi's log mel band energies, in frames of 25 ms every 10 ms.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio, at the scale that the extractor takes.
    rate : int
        The sample rate of `x`, in Hz. The bands span 20 Hz to half of it.
    band_count : int
        The number of mel bands.
    window : {"povey", "hamming"}
        Kaldi's name of the window function.

    Returns
    -------
    ndarray, shape (frame_count, band_count)
        Natural logarithms, as float32.

    Raises
    ------
    InputError
        If `x` is shorter than one frame.
    """
    front_end = at_rate(FRONT_END, rate)
    fft_length = 1 << (front_end.frame - 1).bit_length()
    sample_indices = front_end.compute_frame_starts(len(x))[:, None] + np.arange(front_end.frame)
    frames = np.asarray(x, np.float32)[sample_indices]
    frames -= frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= np.float32(front_end.preemphasis) * frames[:, :-1]
    frames[:, 0] *= np.float32(1 - front_end.preemphasis)  # Kaldi takes the first sample as its own predecessor
    spectra = scipy.fft.rfft(frames * _build_window(window, front_end.frame), fft_length)
    energies = (spectra.real**2 + spectra.imag**2) @ _build_mel_filters(rate, band_count, fft_length)
    return np.log(np.maximum(energies, np.finfo(np.float32).eps))
