"""Decide whether the channels of a recording carry one sound or different sounds, and downmix them."""

import numpy as np

_MIN_SAME_SOUND_CORRELATION = 0.5
_MAX_INVERTED_CORRELATION = -0.25  # unrelated channels correlate far more weakly than this
_CORRELATION_BLOCK_LENGTH = 2**15
_POWER_BLOCKS_PER_SECOND = 10
_ACTIVE_RANGE_DB = 35
_MIN_TURN_BLOCK_COUNT = 5


def is_same_sound(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two signals of shape (sample_count,) correlate strongly at some delay, in either polarity.

    That is so after a lossy codec, and for two microphones near one talker.
    """
    block_length = _CORRELATION_BLOCK_LENGTH
    sample_count = min(len(first), len(second))
    cross_spectrum = np.zeros(block_length + 1, complex)
    energies = np.zeros(2)
    for start in range(0, sample_count, block_length):
        stop = min(start + block_length, sample_count)
        spectra = np.fft.rfft([first[start:stop], second[start:stop]], 2 * block_length)
        spectra[:, : block_length // 40] = 0  # different sides may share a DC offset or mains hum
        cross_spectrum += spectra[0] * spectra[1].conj()
        energies += np.sum(np.abs(spectra) ** 2, axis=1)
    peak_correlation = block_length * np.abs(np.fft.irfft(cross_spectrum)).max()
    return bool(peak_correlation >= _MIN_SAME_SOUND_CORRELATION * np.sqrt(energies.prod()))


def _compute_block_powers(signal: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the variance of each whole 100 ms block of `signal`, or of all of it if it is shorter."""
    block_length = min(sample_rate // _POWER_BLOCKS_PER_SECOND, len(signal))
    sample_count = len(signal) - len(signal) % block_length
    return signal[:sample_count].reshape(-1, block_length).var(axis=1)


def _is_unused(powers: np.ndarray, reference_powers: np.ndarray) -> bool:
    """Return whether a channel holds only stationary noise, at least 20 dB below the reference channel's peak."""
    is_stationary = powers.max() <= 4 * np.median(powers) + 2.0**-30  # the second term is 16-bit rounding
    return bool(is_stationary and 100 * powers.max() <= reference_powers.max())


def _has_turn_taking(powers: np.ndarray, reference_powers: np.ndarray) -> bool:
    """Return whether each of two channels is 10 dB above the other for half a second."""
    total_powers = powers + reference_powers
    is_active = total_powers > total_powers.max() * 10 ** (-_ACTIVE_RANGE_DB / 10)
    first_count = np.sum(is_active & (powers > 10 * reference_powers))
    second_count = np.sum(is_active & (reference_powers > 10 * powers))
    return bool(min(first_count, second_count) >= _MIN_TURN_BLOCK_COUNT)


def has_different_sides(samples: np.ndarray, sample_rate: int) -> bool:
    """Return whether a channel of `samples`, shape (sample_count, channel_count), differs from the loudest one."""
    if samples.shape[1] == 1:
        return False
    powers = [_compute_block_powers(channel, sample_rate) for channel in samples.T]
    loudest_index = int(np.argmax(np.sum(powers, axis=1)))
    for index, channel in enumerate(samples.T):
        if index == loudest_index or _is_unused(powers[index], powers[loudest_index]):
            continue
        # A tone in both channels can dominate their correlation, so turn-taking is tested separately.
        if _has_turn_taking(powers[index], powers[loudest_index]):
            return True
        if not is_same_sound(channel, samples[:, loudest_index]):
            return True
    return False


def downmix_channels(samples: np.ndarray) -> np.ndarray:
    """Return the mean over the channels of `samples`, shape (sample_count, channel_count), as (sample_count,).

    A channel whose polarity is opposite to the loudest channel's is inverted first, since the two would cancel.
    """
    sample_count, channel_count = samples.shape
    if channel_count == 1:
        return samples[:, 0]
    means = samples.mean(axis=0, dtype=float)
    covariances = np.einsum("ij,ik->jk", samples, samples, dtype=float) / sample_count - np.outer(means, means)
    variances = covariances.diagonal().clip(0)
    loudest_index = variances.argmax()
    limits = _MAX_INVERTED_CORRELATION * np.sqrt(variances * variances[loudest_index])
    signs = np.where(covariances[loudest_index] < limits, -1, 1).astype(np.float32)
    return np.einsum("ij,j->i", samples, signs) / np.float32(channel_count)
