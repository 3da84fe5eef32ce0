"""Find copies of one recording across containers, sample rates, gains, waveform codecs and delays.

The fingerprint follows Haitsma and Kalker, "A Highly Robust Audio Fingerprinting System" (ISMIR 2002). Each frame is
one 32-bit word. Its top bit marks an active frame. Each other bit is the sign of the change, since the previous frame,
of the energy difference between two adjacent bands. The audio cannot be reconstructed from it.
"""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from spklib import audio

FRAME_LENGTH = 2048
HOP_LENGTH = 128
ACTIVE_RANGE_DB = 25
MAX_BIT_ERROR_RATE = 0.25
# Two takes of one word by one speaker can differ in only 11% of their bits, so shorter speech must match more closely.
FULL_TOLERANCE_DURATION_S = 2
_BIT_COUNT = 31
_ACTIVE_FLAG = np.uint32(1 << _BIT_COUNT)
_BAND_EDGE_BINS = np.rint(np.geomspace(300, 2000, _BIT_COUNT + 2) * FRAME_LENGTH / audio.RATE).astype(int)
_WINDOW = np.hanning(FRAME_LENGTH).astype(np.float32)
_FRAMES_PER_SECOND = audio.RATE // HOP_LENGTH
_LOOKUP_MASK = 2**20 - 1


def _compute_band_energies(frames: np.ndarray) -> np.ndarray:
    """Return the energy of `frames` in each band, shape (frame_count, band_count)."""
    spectra = scipy.fft.rfft(frames * _WINDOW)[:, : _BAND_EDGE_BINS[-1]]
    return np.add.reduceat(np.abs(spectra) ** 2, _BAND_EDGE_BINS[:-1], axis=1)


def compute_fingerprint(samples: np.ndarray) -> np.ndarray:
    """Return the fingerprint of a recording.

    Parameters
    ----------
    samples : np.ndarray, shape (sample_count,)
        The recording at 8 kHz.

    Returns
    -------
    np.ndarray of uint32, shape (frame_count,)
        One word for each 16 ms.
    """
    padded = np.pad(samples - samples.mean(), FRAME_LENGTH // 2 + HOP_LENGTH)
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME_LENGTH)[::HOP_LENGTH]
    blocks = np.array_split(frames, 1 + len(frames) // 1024)  # This bounds the memory for a long recording.
    energies = np.concatenate([_compute_band_energies(block) for block in blocks])
    bits = np.diff(np.diff(energies, axis=1), axis=0) > 0
    frame_energies = energies[1:].sum(axis=1)
    is_active = frame_energies >= frame_energies.max() * 10 ** (-ACTIVE_RANGE_DB / 10)
    return np.packbits(np.column_stack([bits, is_active]), axis=1, bitorder="little").view("<u4").ravel()


def _compute_bit_errors(first: np.ndarray, second: np.ndarray, lag: int) -> np.ndarray:
    """Return the ratio of differing bits in each frame that is active in either fingerprint.

    `first[i + lag]` is aligned with `second[i]`. A frame that only one of them has differs in about half of its bits.
    """
    first_start = max(-lag, 0)
    second_start = max(lag, 0)
    aligned = np.zeros((2, max(first_start + len(first), second_start + len(second))), np.uint32)
    aligned[0, first_start : first_start + len(first)] = first
    aligned[1, second_start : second_start + len(second)] = second
    is_active = (aligned[0] | aligned[1]) >= _ACTIVE_FLAG
    return np.bitwise_count((aligned[0] ^ aligned[1]) & ~_ACTIVE_FLAG)[is_active] / _BIT_COUNT


def _is_match(bit_errors: np.ndarray) -> bool:
    """Return whether every second of `bit_errors` is low, so calls that share only a prompt do not match."""
    duration_s = len(bit_errors) / _FRAMES_PER_SECOND
    max_error_rate = MAX_BIT_ERROR_RATE * min(duration_s / FULL_TOLERANCE_DURATION_S, 1)
    blocks = np.array_split(bit_errors, max(int(duration_s), 1))
    return all(block.mean() <= max_error_rate for block in blocks)


def _find_candidates(fingerprints: Sequence[np.ndarray], reference_count: int) -> np.ndarray:
    """Return the sorted, distinct rows (index, earlier_index, lag) at which two `fingerprints` share an active word.

    A word is paired only with its first occurrence, so there are never more candidates than frames.
    """
    words = np.concatenate(fingerprints)
    starts = np.cumsum([0, *map(len, fingerprints)])
    # A lookup table of the low bits discards most words of the references before the sort.
    low_bits = words & _LOOKUP_MASK
    is_queried = np.isin(low_bits, low_bits[starts[reference_count] :], kind="table")
    positions = np.flatnonzero(is_queried & (words >= _ACTIVE_FLAG))
    indices = np.searchsorted(starts, positions, side="right") - 1
    frame_indices = positions - starts[indices]

    _, first_occurrences, word_ids = np.unique(words[positions], return_index=True, return_inverse=True)
    earliest = first_occurrences[word_ids]
    candidates = np.column_stack([indices, indices[earliest], frame_indices - frame_indices[earliest]])
    return np.unique(candidates[(indices >= reference_count) & (indices != indices[earliest])], axis=0)


def find_originals(fingerprints: Sequence[np.ndarray], *, reference_count: int = 0) -> list[int]:
    """Return, for each recording, the index of the first recording with the same audio.

    Parameters
    ----------
    fingerprints : sequence of np.ndarray
        The results of `compute_fingerprint`. An empty array matches nothing.
    reference_count : int
        The number of leading `fingerprints` that need not be compared with each other.

    Returns
    -------
    list of int
        Copies share one value. A recording that copies no earlier one has its own index.
    """
    original_indices = list(range(len(fingerprints)))
    if len(fingerprints) == reference_count:
        return original_indices
    for index, earlier_index, lag in _find_candidates(fingerprints, reference_count).tolist():
        if original_indices[index] != index:
            continue
        if _is_match(_compute_bit_errors(fingerprints[index], fingerprints[earlier_index], lag)):
            original_indices[index] = original_indices[earlier_index]
    return original_indices
