"""Tests of `spklib.dsp.vad`."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spklib import Channel, corpus, demo
from spklib.dsp import vad

TIME_S = np.arange(48000) / 8000
WHITE_NOISE = np.random.default_rng(0).standard_normal(len(TIME_S))


def make_tones(*frequencies_hz):
    return 0.3 * np.mean([np.sin(2 * np.pi * frequency * TIME_S) for frequency in frequencies_hz], axis=0)


def add_click(x):
    clicked = x.copy()
    clicked[100:104] = 0.9
    return clicked


NON_SPEECH_SIGNALS = {
    "white noise": 0.05 * WHITE_NOISE,
    "rumble": 0.003 * scipy.signal.lfilter([1], [1, -0.995], WHITE_NOISE),
    "noise bursts": 0.1 * WHITE_NOISE * (1 + np.sin(2 * np.pi * 4 * TIME_S)),
    "dither": np.sign(WHITE_NOISE) / 32768,
    "hum": make_tones(50, 100, 150, 250),
    "hum in noise": make_tones(60, 120, 180, 300) + 0.05 * WHITE_NOISE,
    "buzz": 0.1 * scipy.signal.square(2 * np.pi * 100 * TIME_S),
    "click": 0.9 * (TIME_S == 1) + 1e-4 * WHITE_NOISE,
    "dial tone": make_tones(350, 440),
    "ring tone": make_tones(440, 480) * (TIME_S < 2) + 0.01 * WHITE_NOISE,
    "double ring": make_tones(400, 450) * (TIME_S % 0.6 < 0.4) * (TIME_S % 3 < 1),
    "busy tone": make_tones(480, 620) * (TIME_S % 0.5 < 0.25) + 0.002 * WHITE_NOISE,
    "dtmf": np.where(TIME_S % 0.4 < 0.2, make_tones(697, 1209), make_tones(852, 1477)) * (TIME_S % 0.2 < 0.1),
    "sweep": 0.3 * scipy.signal.chirp(TIME_S, 100, 6, 3000),
}


@pytest.mark.parametrize("name", NON_SPEECH_SIGNALS)
@pytest.mark.parametrize(
    "channel", [Channel(), Channel("g729"), Channel("g711u", band=(300, 3400))], ids=lambda channel: channel.name
)
def test_extract_speech_rejects_non_speech(name, channel):
    assert len(vad.extract_speech(channel(NON_SPEECH_SIGNALS[name]).audio)) == 0


@given(st.integers(0, 500), st.integers(0, 9), st.floats(-3, 0))
@example(83, 4, 0)  # the demo utterance with the least pitch variation
def test_extract_speech_retains_demo_utterance_at_any_gain(speaker_index, utterance_index, log_gain):
    x = demo.utterance(speaker_index, utterance_index) * 10**log_gain
    assert len(vad.extract_speech(x)) > 0.95 * len(x)


@pytest.mark.parametrize(
    "channel", [Channel(noise="white", snr_db=5), Channel("amr_4k75", band=(300, 3400))], ids=["noise", "telephone"]
)
def test_extract_speech_retains_degraded_real_speech(shared, channel):
    retained_ratios = []
    for corpus_name in ("speechocean762-8k", "librispeech-8k"):
        for speaker in corpus.find_corpus(shared / corpus_name).speakers[::6]:
            x = channel(speaker.recordings[0].load()).audio
            retained_ratios.append(len(vad.extract_speech(x)) / len(x))
    assert min(retained_ratios) > 0.3
    assert np.mean(retained_ratios) > 0.8


def test_extract_speech_removes_dc_offset(voice):
    quiet = voice / 8
    assert_allclose(vad.extract_speech(quiet + 0.3), vad.extract_speech(quiet), rtol=0, atol=1e-5)


def test_extract_speech_attenuates_click(voice):
    quiet = voice / 8
    assert np.abs(vad.extract_speech(add_click(quiet))).max() < 1.1 * np.abs(quiet).max()


def test_extract_speech_removes_ring_tone_and_the_click_it_masks(voice):
    quiet = voice / 8
    ring_tone = 2 * make_tones(440, 480) * (TIME_S < 2)
    speech = vad.extract_speech(np.concatenate([ring_tone, add_click(quiet)]))
    assert np.abs(speech).max() < 1.1 * np.abs(quiet).max()
    assert len(speech) >= len(voice)
    assert len(speech) < len(voice) + 4000


def test_remove_echo_retains_near_end_signal_and_drops_echo():
    near_end = 0.1 * WHITE_NOISE * (TIME_S < 2)
    far_end = 0.1 * WHITE_NOISE[::-1] * (TIME_S >= 2)
    x = near_end + 0.05 * np.pad(far_end, (400, 0))[: len(far_end)]
    cleaned = vad.remove_echo(x, far_end)
    assert_array_equal(cleaned[:16000], x[:16000])
    assert len(cleaned) < 16000 + 800
