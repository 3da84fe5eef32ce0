"""Synthesise source-filter voices, so that everything runs without a download.

Results on these voices are no evidence about real speech.
"""

from typing import NamedTuple

import numba
import numpy as np

from spklib import audio

# The approximate first four formant frequencies of eight vowels.
_VOWEL_FORMANTS_HZ = np.array([
    [290, 2250, 2950, 3500], [400, 1950, 2550, 3450], [540, 1800, 2500, 3450], [670, 1680, 2420, 3400],
    [720, 1120, 2450, 3350], [560, 870, 2420, 3300], [320, 900, 2250, 3300], [500, 1400, 2350, 3400],
])  # fmt: skip
_FORMANT_BANDWIDTHS_HZ = np.array([80, 110, 170, 240])
_MAX_FORMANT_HZ = 3850
_SAMPLES_PER_STEP = 40  # The synthesiser's controls are constant within a step.


class _Voice(NamedTuple):
    """The parameters of the synthesiser that are constant within an utterance."""

    formants_hz: np.ndarray  # (vowel_count, 4)
    bandwidths_hz: np.ndarray  # (4,)
    pitch_hz: float
    glottal_pole: float  # The pole of the low-pass filter that sets the spectral tilt of the pulses.
    aspiration_gain: float


def get_sex(speaker: int) -> str:
    """Return "f" for an even `speaker` number, and "m" for an odd one."""
    return "fm"[speaker % 2]


def utterance(speaker: int, number: int, session: int = 0) -> np.ndarray:
    """Synthesise about two seconds of random consonant-vowel syllables. The arguments determine every sample.

    Parameters
    ----------
    speaker : int
        The seed of the voice, 0 or more. Even numbers are female voices.
    number : int
        The seed of the syllables, 0 or more.
    session : int
        The seed of the microphone's frequency response and of a small pitch offset, 0 or more.

    Returns
    -------
    ndarray of float32, shape (sample_count,)
        Samples at 8 kHz, quantised to 16 bits, with a peak of about 0.4.

    Examples
    --------
    >>> x = utterance(speaker=0, number=0)
    >>> x.dtype.name, round(float(abs(x).max()), 1)
    ('float32', 0.4)
    """
    session_rng = np.random.default_rng([2, speaker, session])
    utterance_rng = np.random.default_rng([3, speaker, number])
    voice = _draw_voice(speaker, log_pitch_offsets=(session_rng.normal(0, 0.02), utterance_rng.normal(0, 0.03)))
    controls = _draw_controls(voice, utterance_rng)

    glottal_pole = voice.glottal_pole + utterance_rng.normal(0, 0.015)
    excitation_noise = utterance_rng.standard_normal(_SAMPLES_PER_STEP * len(controls))
    x = _synthesise_speech(controls, voice.bandwidths_hz, glottal_pole, excitation_noise)

    microphone_response = [1, *session_rng.normal(0, 0.1 if session else 0.03, 4)]
    x = np.convolve(x, microphone_response)[: len(x)]
    noise_floor = 3e-4 * utterance_rng.standard_normal(len(x))
    return audio.from_pcm(audio.to_pcm(0.4 * x / np.abs(x).max() + noise_floor))


def _draw_voice(speaker: int, *, log_pitch_offsets: tuple[float, float]) -> _Voice:
    """Draw the voice of `speaker`, with the session's and the utterance's offsets added to its log pitch."""
    rng = np.random.default_rng([1, speaker])
    is_female = get_sex(speaker) == "f"
    # One factor for the length of the vocal tract, and one for each formant of each vowel.
    formant_factors = np.exp(rng.normal(0, 0.015) + rng.normal(0, 0.02, _VOWEL_FORMANTS_HZ.shape))
    session_offset, utterance_offset = log_pitch_offsets
    return _Voice(
        formants_hz=_VOWEL_FORMANTS_HZ * (1.06 if is_female else 0.98) * formant_factors,
        bandwidths_hz=_FORMANT_BANDWIDTHS_HZ * np.exp(rng.normal(0, 0.12, 4)),
        pitch_hz=(200 if is_female else 118) * np.exp(rng.normal(0, 0.1) + session_offset + utterance_offset),
        glottal_pole=rng.uniform(0.80, 0.86),
        aspiration_gain=rng.uniform(0.02, 0.035),
    )


def _draw_controls(voice: _Voice, rng: np.random.Generator) -> np.ndarray:
    """Draw the controls of seven to nine syllables between two silences, shape (step_count, 7).

    The columns are four formants and the pitch in Hz, the gain of the glottal pulses, and the gain of the noise.
    """
    targets = [[*voice.formants_hz[0], voice.pitch_hz, 0, 0]]
    step_counts = [20]
    for _ in range(rng.integers(7, 10)):
        formants_hz = voice.formants_hz[rng.integers(8)] * np.exp(rng.normal(0, 0.03, 4))
        pitch_hz = voice.pitch_hz * np.exp(rng.normal(0, 0.08))
        voicing_gain = np.exp(rng.normal(0, 0.3))
        consonant = [*formants_hz * [1.3, 1.15, 1.05, 1], pitch_hz, 0, 0.03 * rng.integers(2)]
        vowel = [*formants_hz, pitch_hz, voicing_gain, voice.aspiration_gain * voicing_gain]
        targets += [consonant, vowel]
        step_counts += [int(rng.integers(6, 14)), int(rng.integers(24, 44))]
    targets.append([*targets[-1][:5], 0, 0])
    step_counts.append(24)
    tracks = np.repeat(targets, step_counts, axis=0)
    smoothing_window = np.hanning(11) / np.hanning(11).sum()
    return np.column_stack([np.convolve(track, smoothing_window, "valid") for track in tracks.T])


@numba.njit(cache=True, nogil=True)
def _synthesise_speech(
    controls: np.ndarray, bandwidths_hz: np.ndarray, glottal_pole: float, noise: np.ndarray
) -> np.ndarray:
    """Filter glottal pulses plus `noise` through a cascade of four two-pole resonators, one for each formant."""
    x = np.empty(len(noise))
    resonator_states = np.zeros((4, 2))
    pole_radii = np.exp(-np.pi * bandwidths_hz / audio.RATE)
    phase = 0.0
    glottal_flow = 0.0
    for step, control in enumerate(controls):
        feedback = 2 * pole_radii * np.cos(2 * np.pi * np.minimum(control[:4], _MAX_FORMANT_HZ) / audio.RATE)
        cycles_per_sample = control[4] / audio.RATE
        voicing_gain = control[5]
        noise_gain = control[6]
        for n in range(step * _SAMPLES_PER_STEP, (step + 1) * _SAMPLES_PER_STEP):
            phase += cycles_per_sample
            zero_mean_pulse = (phase >= 1) - cycles_per_sample
            phase %= 1
            glottal_flow = glottal_pole * glottal_flow + voicing_gain * zero_mean_pulse
            sample = glottal_flow + noise_gain * noise[n]
            for k in range(4):
                sample += feedback[k] * resonator_states[k, 0] - pole_radii[k] ** 2 * resonator_states[k, 1]
                resonator_states[k, 1] = resonator_states[k, 0]
                resonator_states[k, 0] = sample
            x[n] = sample
    return x
