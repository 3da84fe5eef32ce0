"""Tests of `spklib.features`."""

import librosa
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spklib import InputError, demo, features
from spklib.dsp import frames
from spklib.features import FrontEnd


def compute_cepstrum_from_roots(roots):
    return np.array([np.sum(roots**n).real / n for n in range(1, 13)])


@given(st.integers(0, 50), st.integers(0, 120))
def test_static_lp_features_match_definitions_by_roots(speaker_index, frame_index):
    x = demo.utterance(speaker_index, 0)
    frame = x[80 * frame_index :][:240] * np.hamming(240)
    autocorrelation = np.correlate(frame, frame, "full")[239:]
    poles = np.roots(np.append(1, scipy.linalg.solve_toeplitz(autocorrelation[:12], -autocorrelation[1:13])))
    acw_zeros = np.roots(sum(np.poly(np.delete(poles, k)) for k in range(12)))
    cep = compute_cepstrum_from_roots(poles)
    expected_by_name = {
        "cep": cep,
        "acw": cep - compute_cepstrum_from_roots(acw_zeros),
        "pst": cep - compute_cepstrum_from_roots(0.9 * poles),
    }
    for name, expected in expected_by_name.items():
        assert_allclose(features.static(x, name)[frame_index], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(("rate", "fft_length", "high_hz"), [(8000, 256, 3800), (16000, 512, 7600)])
def test_static_mfcc_matches_librosa(voice, rate, fft_length, high_hz):
    x = np.tile(voice, 3)  # several blocks of frames
    front = frames.at_rate(features.THESIS, rate)
    band_energies = librosa.feature.melspectrogram(
        y=np.pad(x, (fft_length - front.frame) // 2).astype(float),
        sr=rate,
        n_fft=fft_length,
        win_length=front.frame,
        hop_length=front.hop,
        window=np.hamming(front.frame),
        center=False,
        n_mels=24,
        fmin=100,
        fmax=high_hz,
        htk=True,
        norm=None,
    )
    expected = librosa.feature.mfcc(S=np.log(band_energies), n_mfcc=13)[1:].T
    assert_allclose(features.static(x, "mfcc", front), expected, atol=2e-3)


def test_static_preemphasis_matches_lfilter(voice):
    expected = features.static(scipy.signal.lfilter([1, -0.97], 1, voice), "mfcc")
    assert_allclose(features.static(voice, "mfcc", FrontEnd(preemphasis=0.97)), expected, atol=1e-3)


def test_compute_deltas_accepts_integers():
    assert_allclose(features.compute_deltas(np.arange(5)[:, None]).ravel(), [0.5, 0.8, 1, 0.8, 0.5])


def test_compute_deltas_rejects_vector():
    with pytest.raises(InputError, match=r"coefficients must be 2-D, got shape \(5,\)"):
        features.compute_deltas(np.zeros(5))


def test_extract_computes_deltas_before_selecting_frames(voice):
    static = features.static(voice, "cep")
    deltas = librosa.feature.delta(static, width=5, axis=0, mode="nearest")
    double_deltas = librosa.feature.delta(deltas, width=5, axis=0, mode="nearest")
    energies = np.sum(librosa.util.frame(voice, frame_length=240, hop_length=80) ** 2, axis=0)
    speech_mask = energies >= energies.max() / 10**3.5
    assert not speech_mask.all()
    assert_allclose(features.extract(voice, "cep"), np.hstack([static, deltas, double_deltas])[speech_mask], atol=1e-5)


def test_add_deltas_and_select_frames_subtracts_mean_of_speech_frames_only():
    static = np.array([[1], [100], [3]], np.float32)
    levels_db = np.array([0, -60, 0])
    actual = features.add_deltas_and_select_frames(static, levels_db, FrontEnd(cmn=True, derivatives=0))
    assert_allclose(actual, [[-1], [1]])
    assert static.ravel().tolist() == [1, 100, 3]  # the input may be a cached array


@given(st.integers(0, 99))
def test_add_deltas_and_select_frames_with_cmn_removes_channel_offset(seed):
    rng = np.random.default_rng(seed)
    static = rng.normal(size=(40, 3))
    levels_db = np.append(0, rng.uniform(-60, 0, 39))
    expected = features.add_deltas_and_select_frames(static, levels_db)
    expected[:, :3] -= expected[:, :3].mean(axis=0)
    actual = features.add_deltas_and_select_frames(static + rng.normal(0, 3, 3), levels_db, FrontEnd(cmn=True))
    assert_allclose(actual, expected, atol=1e-5)


def test_add_deltas_and_select_frames_rejects_different_lengths():
    with pytest.raises(InputError, match="levels_db must have one level for each of the 5 frames of static, got 4"):
        features.add_deltas_and_select_frames(np.zeros((5, 12)), np.zeros(4))


@given(st.sampled_from(features.NAMES), st.integers(-40, 10))
def test_extract_is_invariant_to_gain(name, log2_gain):
    x = demo.utterance(2, 2)
    assert_allclose(features.extract(x * 2.0**log2_gain, name), features.extract(x, name), atol=1e-4)


@pytest.mark.parametrize("function", [features.static, features.extract])
@pytest.mark.parametrize("name", features.NAMES)
def test_static_and_extract_are_finite_for_degenerate_audio(voice, name, function):
    tone = np.sin(np.arange(8000) * np.pi / 4)
    signals = {
        "tone": tone,
        "square wave": np.sign(tone),
        "constant": np.ones(900),
        "silent gap": np.concatenate([voice, np.zeros(2000), voice]),
        "clipped": np.clip(100 * voice, -1, 1),
        "impulse": np.eye(1, 900, 400)[0],
    }
    for description, x in signals.items():
        assert np.isfinite(function(x, name)).all(), description


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros(900), "silence"),
        (np.ones(100), "at least one frame of 240 samples long, got 100"),
        (np.full(900, np.nan), "NaN"),
        (np.ones((1, 900)), r"\(1, 900\)"),
    ],
    ids=["silence", "too short", "nan", "2-D"],
)
def test_extract_rejects_invalid_audio(x, message):
    with pytest.raises(InputError, match=message):
        features.extract(x, "mfcc")
