"""Tests of `spklib.enhance`."""

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spklib import InputError, codecs, enhance


def estimate_reference_filter(frame, lag_hz, white_noise_correction):
    autocorrelation = np.correlate(frame, frame, "full")[len(frame) - 1 :][:11]
    if autocorrelation[0] == 0:
        return [1.0]
    autocorrelation *= np.exp(-0.5 * (2 * np.pi * lag_hz * np.arange(11) / 8000) ** 2)
    autocorrelation[0] *= white_noise_correction
    return np.append(1, scipy.linalg.solve_toeplitz(autocorrelation[:10], -autocorrelation[1:]))


@pytest.mark.parametrize(
    ("codec_name", "window_length", "lag_hz", "white_noise_correction"),
    [("g729", 200, 60, 1.0001), ("g723_1", 180, 42.5, 1 + 1 / 1024)],
)
def test_mccree_matches_lfilter_on_each_subframe(voice, codec_name, window_length, lag_hz, white_noise_correction):
    call = codecs.transcode(voice, codec_name)
    x = np.pad(call.audio, (call.delay, 400)).astype(float)
    padded = np.pad(x, 200)
    expected = np.zeros(0)
    for subframe_index, transmitted_filter in enumerate(call.lpc):
        start = subframe_index * call.subframe
        window_start = 200 + start + (call.subframe - window_length) // 2
        frame = padded[window_start : window_start + window_length] * np.hamming(window_length)
        decoded_filter = estimate_reference_filter(frame, lag_hz, white_noise_correction)
        state = scipy.signal.lfiltic(decoded_filter, transmitted_filter, expected[::-1][:10], x[:start][::-1][:10])
        output, _ = scipy.signal.lfilter(decoded_filter, transmitted_filter, x[start : start + call.subframe], zi=state)
        expected = np.append(expected, output)
    assert_allclose(enhance.mccree(call), expected[call.delay : call.delay + len(voice)], atol=1e-5)


@given(st.integers(0, 1000))
def test_fit_affine_recovers_known_transform(seed):
    rng = np.random.default_rng(seed)
    coded = rng.normal(size=(200, 12))
    matrix = rng.normal(size=(12, 12))
    clean = coded @ matrix.T + rng.normal(size=12)
    transform = enhance.fit_affine(coded, clean)
    assert_allclose(transform.matrix, matrix, atol=1e-8)
    assert_allclose(transform(coded), clean, atol=1e-5)


@pytest.mark.parametrize(
    ("coded_shape", "clean_shape", "message"),
    [
        ((50,), (50,), "coded must be 2-D"),
        ((50, 12), (49, 12), r"clean must have the shape of coded, \(50, 12\), got \(49, 12\)"),
        ((12, 12), (12, 12), "coded must have more frames than coefficients"),
    ],
)
def test_fit_affine_rejects_invalid_shapes(coded_shape, clean_shape, message):
    with pytest.raises(InputError, match=message):
        enhance.fit_affine(np.ones(coded_shape), np.ones(clean_shape))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda call: call.audio[1:], "must return the shape of call.audio"),
        (lambda call: call.audio.astype(np.int16), "must return floats, got int16"),
        (lambda call: call.audio * np.nan, "must return finite samples"),
    ],
)
def test_enhancement_rejects_invalid_output(voice, function, message):
    with pytest.raises(InputError, match=f"enhancement custom {message}"):
        enhance.Enhancement("custom", function)(codecs.transcode(voice, "g711u"))
