"""The steps from audio to the cepstra of a triangular filterbank, on the mel scale or a linear one (notebook 02)."""

from collections.abc import Iterator
from functools import cache

import numba
import numpy as np
import scipy.fft

from spklib.dsp.frames import THESIS, FrontEnd, get_hamming_window

_BLOCK_FRAME_COUNT = 256  # the spectra of one block fit in the processor's cache


def _compute_fft_length(front: FrontEnd) -> int:
    """Return the smallest power of two that is at least the frame length."""
    return 1 << (front.frame - 1).bit_length()


@cache
def filterbank(front: FrontEnd = THESIS) -> np.ndarray:
    """Build triangular filters of height 1, evenly spaced in mel = 2595 log10(1 + f / 700) or in Hz.

    Parameters
    ----------
    front : FrontEnd
        Supplies the number of filters, their range and scale, and the frame length.

    Returns
    -------
    ndarray, shape (filter_count, bin_count)
        Each filter's weight on each FFT bin. The array is cached, so do not modify it.

    Examples
    --------
    >>> filterbank().shape
    (24, 129)
    """
    if front.mel_scale:
        edges_hz = np.geomspace(700 + front.low_hz, 700 + front.high_hz, front.filters + 2) - 700
    else:
        edges_hz = np.linspace(front.low_hz, front.high_hz, front.filters + 2)
    bins_hz = np.fft.rfftfreq(_compute_fft_length(front), 1 / front.rate)
    return np.array([np.interp(bins_hz, edges_hz[i : i + 3], [0, 1, 0]) for i in range(front.filters)])


@cache
def _find_filter_supports(front: FrontEnd) -> tuple[np.ndarray, np.ndarray]:
    """Return each filter's first non-zero bin, and the bin after its last."""
    is_nonzero = filterbank(front) > 0
    start_bins = is_nonzero.argmax(axis=1)
    stop_bins = is_nonzero.shape[1] - is_nonzero[:, ::-1].argmax(axis=1)
    return start_bins, stop_bins


@cache
def _build_dct_matrix(front: FrontEnd) -> np.ndarray:
    """Return the orthonormal DCT-II without c(0), shape (filter_count, coefficient_count)."""
    return scipy.fft.dct(np.eye(front.filters), norm="ortho")[:, 1 : front.coefficients + 1]


def iterate_power_spectra(x: np.ndarray, front: FrontEnd) -> Iterator[np.ndarray]:
    """Yield the power spectra of the Hamming-windowed frames of `x`, one block of frames at a time.

    Each block has shape (bin_count + 1, frame_count). Its last row is each frame's floor for band energies, 120 dB
    below the frame's total power, so that the cepstra do not depend on the gain.
    """
    frame_starts = front.compute_frame_starts(len(x))
    window = get_hamming_window(front.frame).astype(np.float32)
    for start in range(0, len(frame_starts), _BLOCK_FRAME_COUNT):
        block_starts = frame_starts[start : start + _BLOCK_FRAME_COUNT]
        spectra = scipy.fft.rfft(_extract_windowed_frames(x, block_starts, window, _compute_fft_length(front)))
        yield _compute_power_and_floor(spectra.view(np.float32))


def compute_log_energies(power_spectra: np.ndarray, front: FrontEnd) -> np.ndarray:
    """Return the log band energies of a block from `iterate_power_spectra`, shape (frame_count, filter_count)."""
    start_bins, stop_bins = _find_filter_supports(front)
    return np.log(_sum_band_energies(power_spectra, filterbank(front), start_bins, stop_bins)).T


def apply_dct(log_energies: np.ndarray, front: FrontEnd) -> np.ndarray:
    """Return the float32 cepstra of `log_energies` from c(1) on, shape (frame_count, coefficient_count)."""
    return (log_energies @ _build_dct_matrix(front)).astype(np.float32)


def compute_cepstra(x: np.ndarray, *fronts: FrontEnd) -> list[np.ndarray]:
    """Compute the cepstra of several filterbanks from one set of spectra.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Float32 audio. No pre-emphasis is applied.
    *fronts : FrontEnd
        Front ends with the same rate and framing.

    Returns
    -------
    list of ndarray, each of shape (frame_count, coefficient_count)
        The float32 cepstra of each front end, from c(1) on.
    """
    blocks_by_front: list[list[np.ndarray]] = [[] for _ in fronts]
    for power_spectra in iterate_power_spectra(x, fronts[0]):
        for front, blocks in zip(fronts, blocks_by_front):
            blocks.append(apply_dct(compute_log_energies(power_spectra, front), front))
    return [np.concatenate(blocks) for blocks in blocks_by_front]


@numba.njit(cache=True, nogil=True)
def _extract_windowed_frames(
    x: np.ndarray, frame_starts: np.ndarray, window: np.ndarray, fft_length: int
) -> np.ndarray:
    """Return the windowed and zero-padded frames, shape (frame_count, fft_length)."""
    frames = np.zeros((len(frame_starts), fft_length), np.float32)
    for frame_index, start in enumerate(frame_starts):
        frame = frames[frame_index]
        samples = x[start:]
        for n in range(len(window)):
            frame[n] = samples[n] * window[n]
    return frames


@numba.njit(cache=True, nogil=True, fastmath=True)
def _compute_power_and_floor(spectra: np.ndarray) -> np.ndarray:
    """Return a block as `iterate_power_spectra` yields it, from rows of interleaved real and imaginary parts.

    Frames are the last axis, so that the loops vectorise over them.
    """
    power = np.empty((spectra.shape[1] // 2 + 1, len(spectra)))
    power[-1] = 1e-100
    for k in range(len(power) - 1):
        for t in range(len(spectra)):
            power[k, t] = np.float64(spectra[t, 2 * k]) ** 2 + np.float64(spectra[t, 2 * k + 1]) ** 2
            power[-1, t] += 1e-12 * power[k, t]
    return power


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sum_band_energies(
    power: np.ndarray, filters: np.ndarray, start_bins: np.ndarray, stop_bins: np.ndarray
) -> np.ndarray:
    """Return `filters @ power[:-1]`, floored at `power[-1]`, shape (filter_count, frame_count)."""
    energies = np.zeros((len(filters), power.shape[1]))
    floor = power[-1]
    for band in range(len(filters)):
        band_energy = energies[band]
        for k in range(start_bins[band], stop_bins[band]):
            weight = filters[band, k]
            bin_power = power[k]
            for t in range(len(band_energy)):
                band_energy[t] += weight * bin_power[t]
        for t in range(len(band_energy)):
            band_energy[t] = max(band_energy[t], floor[t])
    return energies
