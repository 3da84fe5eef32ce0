"""Tests of `spklib.dsp.pitch`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spklib.dsp import pitch


@given(st.floats(70, 450))
def test_track_pitch_finds_fundamental_of_harmonic_tone(fundamental_hz):
    time_s = np.arange(4000) / 8000
    x = sum(np.sin(2 * np.pi * harmonic * fundamental_hz * time_s) / harmonic for harmonic in range(1, 6))
    pitch_hz, voicing = pitch.track_pitch(x)
    assert_allclose(pitch_hz[3:-3], fundamental_hz, rtol=0.01)
    assert voicing[3:-3].min() > 0.9


def test_track_pitch_reports_noise_as_unvoiced():
    _, voicing = pitch.track_pitch(np.random.default_rng(0).standard_normal(8000))
    assert np.median(voicing) < 0.5
