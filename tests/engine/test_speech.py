"""The signals that a system receives, against the same steps applied by hand to a synthetic voice."""

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

from spklib import Channel
from spklib.corpus import Recording
from spklib.engine.speech import Speech


@pytest.fixture
def batch(voice):
    return (Recording("speaker", "utterance", samples=voice),)


@pytest.mark.parametrize("duration_s", [0.5, 100])
def test_signals_keeps_middle_of_received_signal(batch, voice, duration_s):
    received = Channel("g711u")(voice).audio
    [actual] = Speech(batch, Channel("g711u"), duration_s=duration_s).signals()
    expected = received[(len(received) - 4000) // 2 :][:4000] if duration_s == 0.5 else received
    assert_array_equal(actual, expected)


def test_augment_sends_clean_speech_through_each_channel(batch, voice):
    original, copy = Speech(batch).augment([Channel("g711u")])
    assert_array_equal(next(original.signals()), voice)
    assert_array_equal(next(copy.signals()), Channel("g711u")(voice).audio)


def test_augment_keeps_degradation_of_speech_that_is_not_clean(batch, voice):
    noisy_channel = Channel(noise="white", snr_db=0)
    _, copy = Speech(batch, noisy_channel).augment([Channel("g711u")])
    assert_array_equal(next(copy.signals()), Channel("g711u")(noisy_channel(voice).audio).audio)
    assert_array_equal(next(copy.transmit().signals()), voice)


def test_augment_resamples_degraded_speech_for_wideband_channel(batch, voice):
    _, copy = Speech(batch, Channel("g711u")).resample(16000).augment([Channel("g722")])
    upsampled = scipy.signal.resample_poly(Channel("g711u")(voice).audio, 2, 1).astype(np.float32)
    assert_allclose(next(copy.signals()), Channel("g722")(upsampled).audio, atol=1e-3)
