"""Voice activity detection (VAD) for recordings with a DC offset, clicks, signalling tones and long silences.

Every decision is made for a block of 10 ms.
"""

from collections.abc import Callable

import numpy as np
import scipy.fft
from scipy import ndimage

from spklib import audio
from spklib.dsp import pitch
from spklib.dsp.frames import FrontEnd

_BLOCK_LENGTH = audio.RATE // 100  # samples
_PITCH_FRONT_END = FrontEnd(hop=_BLOCK_LENGTH)
_FFT_LENGTH = 1024  # resolves the 440 Hz and 480 Hz of a ring tone

_MAX_CLICK_BLOCKS = 4
_STATIONARITY_LAG_BLOCKS = 6  # spectra are compared this far before and after a block
_MIN_TONE_BLOCKS = 12  # the shortest stationary run that is removed
_MIN_VOICED_RUN_BLOCKS = 4
_MIN_VOICED_TOTAL_BLOCKS = 8
_HANGOVER_BLOCKS = 40  # retained before and after voiced speech
_ECHO_BLOCKS = 20  # half of the longest echo delay, and the shortest echo that is removed
_CHUNK_BLOCKS = 3000  # processed at once, to bound the memory
_PITCH_CHUNK_BLOCKS = 10 * _CHUNK_BLOCKS

# The range of a voice's relative pitch change between consecutive blocks.
_MIN_PITCH_CHANGE = 0.002
_MAX_PITCH_CHANGE = 0.08


def extract_speech(x: np.ndarray) -> np.ndarray:
    """Extract the speech from a recording, with up to 0.4 s of non-speech on either side of each segment.

    A block is speech if it is voiced, louder than the background, and neither a pure tone nor stationary.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at 8 kHz.

    Returns
    -------
    ndarray, shape (speech_sample_count,)
        The concatenated segments as float32, without DC offset or clicks. It is empty if there is no speech.

    Raises
    ------
    InputError
        If `x` is not finite mono audio.

    Examples
    --------
    >>> dial_tone = 0.3 * np.sin(2 * np.pi * 425 * np.arange(16000) / 8000)
    >>> len(extract_speech(dial_tone))
    0
    """
    x = audio.validate_audio(x)
    padded = _remove_dc_offset_and_pad(x)
    blocks = padded.reshape(-1, _BLOCK_LENGTH)  # a view, so `padded` loses its clicks too
    _attenuate_clicks(blocks)
    is_stationary, is_pure_tone = _detect_tones(padded)
    pitch_hz, voicing = _track_pitch_in_chunks(blocks)
    pitch_changes = np.abs(np.diff(np.log(pitch_hz), prepend=0))
    energies = _compute_smoothed_energies(padded)
    is_loud = energies > max(2 * np.percentile(energies, 10), 1e-5 * energies.max())

    is_voiced = (voicing > 0.6) & is_loud & ~is_stationary & ~is_pure_tone & (pitch_changes < _MAX_PITCH_CHANGE)
    is_voiced = _remove_short_runs(is_voiced, _MIN_VOICED_RUN_BLOCKS)
    if is_voiced.sum() < _MIN_VOICED_TOTAL_BLOCKS:
        return padded[:0]
    has_constant_pitch = np.mean(pitch_changes[is_voiced] > _MIN_PITCH_CHANGE) < 0.25
    if has_constant_pitch:
        return padded[:0]

    speech_mask = _dilate_mask(is_voiced, _HANGOVER_BLOCKS) & ~is_stationary
    speech_blocks = blocks[speech_mask]
    _attenuate_clicks(speech_blocks)  # a loud tone, now removed, may have masked a click in the first pass
    speech = speech_blocks.ravel()
    padding_length = len(padded) - len(x) if speech_mask[-1] else 0
    return speech[: len(speech) - padding_length]


def remove_echo(x: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Remove the segments in which one side of a call holds only an echo of the other side.

    A block is an echo if it is 15 dB below the other side's recent maximum, each relative to its side's peak level.

    Parameters
    ----------
    x, other : ndarray, shape (sample_count,)
        The two sides at 8 kHz.

    Returns
    -------
    ndarray, shape (remaining_sample_count,)
        The remaining complete blocks of `x`, concatenated.
    """
    energies = _compute_smoothed_energies(x)
    # The window is shifted into the past, because an echo follows its source.
    other_maxima = ndimage.maximum_filter1d(
        _compute_smoothed_energies(other), 2 * _ECHO_BLOCKS + 1, origin=_ECHO_BLOCKS - 2
    )
    is_echo = energies * np.percentile(other_maxima, 99) < 10**-1.5 * other_maxima * np.percentile(energies, 99)
    return _split_into_blocks(x)[~_remove_short_runs(is_echo, _ECHO_BLOCKS)].ravel()


def _split_into_blocks(x: np.ndarray) -> np.ndarray:
    """Return a view of the complete blocks of `x`, shape (block_count, _BLOCK_LENGTH)."""
    return x[: len(x) - len(x) % _BLOCK_LENGTH].reshape(-1, _BLOCK_LENGTH)


def _compute_smoothed_energies(x: np.ndarray) -> np.ndarray:
    """Return the energy of each complete block, averaged over five blocks."""
    blocks = _split_into_blocks(x)
    return ndimage.uniform_filter1d(np.einsum("ij,ij->i", blocks, blocks).astype(float), 5)


def _remove_dc_offset_and_pad(x: np.ndarray) -> np.ndarray:
    """Return `x` minus its moving average over 250 ms, zero-padded to complete blocks."""
    padded = np.pad(x, (0, -len(x) % _BLOCK_LENGTH))
    chunk_length = _CHUNK_BLOCKS * _BLOCK_LENGTH  # scipy would otherwise copy the whole recording in float64
    for start in range(0, len(x), chunk_length):
        context_length = min(start, audio.RATE)
        chunk = x[start - context_length : start + chunk_length + audio.RATE]
        offset = ndimage.uniform_filter1d(chunk, audio.RATE // 4)[context_length : context_length + chunk_length]
        padded[start : start + len(offset)] -= offset
    return padded


def _attenuate_clicks(blocks: np.ndarray) -> None:
    """Scale, in place, each transient that exceeds twice the highest sustained peak down to the local median peak."""
    peaks = np.maximum(blocks.max(axis=1), -blocks.min(axis=1))
    sustained_peaks = ndimage.median_filter(peaks, 2 * _MAX_CLICK_BLOCKS + 1, mode="mirror")
    is_click = ndimage.binary_dilation(peaks > 2 * sustained_peaks.max()) & (peaks > sustained_peaks)
    blocks[is_click] *= (sustained_peaks[is_click] / peaks[is_click])[:, None]


def _detect_tones(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks over the blocks of `x`: those of stationary sounds, and those of pure tones."""
    margin = (_FFT_LENGTH - _BLOCK_LENGTH) // 2
    emphasised = np.zeros(len(x) + 2 * margin, np.float32)  # pre-emphasis favours upper harmonics over rumble
    np.subtract(x[1:], x[:-1], out=emphasised[margin + 1 : -margin])
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, _FFT_LENGTH)[::_BLOCK_LENGTH]
    short_frames = frames[:, _FFT_LENGTH // 2 - 128 : _FFT_LENGTH // 2 + 128]
    is_stationary = _remove_short_runs(_apply_in_chunks(_is_stationary, frames), _MIN_TONE_BLOCKS)
    is_pure_tone = _apply_in_chunks(_is_pure_tone, short_frames)
    analysis_radius = _STATIONARITY_LAG_BLOCKS + _FFT_LENGTH // _BLOCK_LENGTH // 2
    return _dilate_mask(is_stationary, analysis_radius), _dilate_mask(is_pure_tone, 2)


def _compute_power_spectra(frames: np.ndarray) -> np.ndarray:
    window = np.hanning(frames.shape[1]).astype(np.float32)
    return np.abs(scipy.fft.rfft(frames * window)) ** 2 + np.float32(1e-18)


def _is_stationary(frames: np.ndarray) -> np.ndarray:
    """Return whether each frame's spectrum is unchanged from 60 ms before to 60 ms after, which no voice's is."""
    spectra = _compute_power_spectra(frames[::2])
    spectra /= spectra.max(axis=1, keepdims=True)
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True)
    lag = _STATIONARITY_LAG_BLOCKS // 2
    padded = np.pad(spectra, ((lag, lag), (0, 0)))
    earlier = padded[: -2 * lag]
    later = padded[2 * lag :]
    similarities = np.minimum(np.einsum("ij,ij->i", earlier, later), np.einsum("ij,ij->i", spectra, later))
    return np.repeat(similarities > 0.99, 2)[: len(frames)]


def _is_pure_tone(frames: np.ndarray) -> np.ndarray:
    """Return whether two narrow peaks hold 95% of each frame's power, as in a beep or a DTMF tone."""
    spectra = _compute_power_spectra(frames)
    total_power = spectra.sum(axis=1)
    bins = np.arange(spectra.shape[1])
    for _ in range(2):
        spectra[np.abs(bins - spectra.argmax(axis=1)[:, None]) <= 2] = 0
    return spectra.sum(axis=1) < 0.05 * total_power


def _track_pitch_in_chunks(blocks: np.ndarray) -> np.ndarray:
    """Return the pitch in Hz and the voicing strength of each block, shape (2, block_count)."""
    tracks = []
    for start in range(0, len(blocks), _PITCH_CHUNK_BLOCKS):
        context_count = min(start, _HANGOVER_BLOCKS)
        chunk = blocks[start - context_count : start + _PITCH_CHUNK_BLOCKS + _HANGOVER_BLOCKS].ravel()
        track = np.array(pitch.track_pitch(np.pad(chunk, _BLOCK_LENGTH), _PITCH_FRONT_END))
        tracks.append(track[:, context_count : context_count + _PITCH_CHUNK_BLOCKS])
    return np.hstack(tracks)


def _apply_in_chunks(function: Callable[[np.ndarray], np.ndarray], frames: np.ndarray) -> np.ndarray:
    starts = range(0, len(frames), _CHUNK_BLOCKS)
    return np.concatenate([function(frames[start : start + _CHUNK_BLOCKS]) for start in starts])


def _dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    return ndimage.maximum_filter1d(mask, 2 * radius + 1)


def _remove_short_runs(mask: np.ndarray, min_length: int) -> np.ndarray:
    return ndimage.binary_opening(mask, np.ones(min_length))
