"""Simulated microphones and rooms, for the data augmentation of `robust` (notebook 10)."""

import zlib

import numpy as np
import scipy.fft

from spklib import audio


def simulate_room(x: np.ndarray, rate: int = audio.RATE) -> np.ndarray:
    """Apply a random microphone response, light reverberation, and noise at 25 to 45 dB SNR.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio. Its samples seed the random choices, so equal inputs give equal outputs.
    rate : int
        The sample rate in Hz.

    Returns
    -------
    ndarray, shape (sample_count,)
        Float32 audio with the peak amplitude of `x`.

    Raises
    ------
    InputError
        If `x` is not finite mono audio.
    """
    x = audio.validate_audio(x)
    rng = np.random.default_rng(zlib.crc32(x.tobytes()))
    fft_length = scipy.fft.next_fast_len(len(x) + rate // 2, real=True)
    frequencies = np.linspace(0, 1, fft_length // 2 + 1)  # relative to half the sample rate

    microphone_response = _draw_microphone_response(rng, frequencies)
    room_response = 1 + scipy.fft.rfft(_draw_reverberation_tail(rng, rate), fft_length)
    y = scipy.fft.irfft(scipy.fft.rfft(x, fft_length) * microphone_response * room_response, fft_length)[: len(x)]

    lowpass_response = 1 / (1 - rng.uniform(0, 0.95) * np.exp(-1j * np.pi * frequencies))
    noise = scipy.fft.irfft(scipy.fft.rfft(rng.standard_normal(fft_length)) * lowpass_response, fft_length)[: len(x)]
    snr_db = rng.uniform(25, 45)
    y += noise * np.sqrt(audio.active_power(y, rate) / np.mean(noise**2)) * 10 ** (-snr_db / 20)
    return (y * np.abs(x).max() / (np.abs(y).max() or 1)).astype(np.float32)


def _draw_microphone_response(rng: np.random.Generator, frequencies: np.ndarray) -> np.ndarray:
    """Return a smooth random gain at each of `frequencies`. In dB it is a sum of eight cosines."""
    knots = np.linspace(0, 1, 129)
    harmonics = np.arange(1, 9)[:, None]
    phases = rng.uniform(0, 2 * np.pi, (8, 1))
    amplitudes_db = rng.normal(0, 3 / harmonics**0.7)
    gains_db = (amplitudes_db * np.cos(np.pi * harmonics * np.sqrt(knots) + phases)).sum(axis=0)
    return np.interp(frequencies, knots, 10 ** (gains_db / 20))


def _draw_reverberation_tail(rng: np.random.Generator, rate: int) -> np.ndarray:
    """Return 250 ms of exponentially decaying noise: a room's impulse response without the direct path."""
    noise = rng.standard_normal(rate // 4)
    rt60_s = rng.uniform(0.1, 0.4)
    tail = noise * 1000 ** (-np.arange(len(noise)) / rate / rt60_s)
    tail[: rate // 400] = 0  # the first reflection arrives after 2.5 ms
    direct_to_reverberant_db = rng.uniform(8, 25)
    tail *= 10 ** (-direct_to_reverberant_db / 20) / np.sqrt(np.sum(tail**2))
    return tail
