"""Tests of `codecs.transcode` that apply to several of the registered codecs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from spklib import InputError, audio, codecs, demo, enhance
from spklib.dsp import lp

NAMES_WITHOUT_EVS = [name for name in codecs.REGISTRY if not name.startswith("evs")]
NAMES_WITH_ENVELOPE = [name for name, codec in codecs.REGISTRY.items() if codec.envelope]


@pytest.mark.parametrize("name", ["g723_1", "g729", "amr_12k2", "amr_7k95", "amr_5k9"])
def test_transcode_matches_reference_vectors(shared, name):
    paths = sorted((shared / "codec-vectors").glob(f"{name}_*.npz"))
    assert len(paths) == 6
    for reference in map(np.load, paths):
        call = codecs.transcode(audio.from_pcm(reference["pcm_in"]), name)
        assert call.subframe == reference["subframe_len"]
        assert call.delay == reference["delay"]
        assert call.bitstream == reference["bitstream"].tobytes()
        assert_array_equal(audio.to_pcm(call.audio), reference["pcm_out"][call.delay :][: len(reference["pcm_in"])])
        distances_db = lp.compute_spectral_distance_db(call.lpc, reference["lpc"])
        assert distances_db.mean() < 0.1
        assert distances_db.max() < 0.5


@pytest.fixture(scope="module")
def speech_by_rate(shared):
    paths = sorted((shared / "layouts/LibriSpeech").rglob("*.flac"))[::4]
    return {rate: np.concatenate([audio.load(path, rate) for path in paths]) for rate in (8000, 16000)}


@pytest.mark.parametrize("name", NAMES_WITHOUT_EVS)
def test_transcode_removes_delay_and_meets_bit_rate(speech_by_rate, name):
    codec = codecs.get_codec(name)
    x = speech_by_rate[codec.rate]
    call = codecs.transcode(x, name)
    # The peak of the generalised cross-correlation with phase transform (GCC-PHAT) gives the lag.
    cross_spectrum = np.fft.rfft(call.audio, 2 * len(x)) * np.conj(np.fft.rfft(x, 2 * len(x)))
    assert np.fft.irfft(cross_spectrum / (np.abs(cross_spectrum) + 1e-12)).argmax() == 0
    overhead_bits = 8 * len(call.bitstream) / len(call.lost) - 1000 * codec.kbps * codec.frame / codec.rate
    assert -1e-6 <= overhead_bits < 16  # A packet may have a header byte, and padding to a whole byte.


@given(st.sampled_from(NAMES_WITHOUT_EVS), st.integers(1, 1000), st.sampled_from([0, 1e-4, 0.3, 10]))
def test_transcode_preserves_length_and_does_not_modify_input(name, sample_count, gain):
    x = (gain * np.random.default_rng(sample_count).standard_normal(sample_count)).astype(np.float32)
    original = x.copy()
    call = codecs.transcode(x, name)
    assert call.audio.shape == x.shape
    assert call.audio.dtype == np.float32
    assert_array_equal(x, original)
    if name in NAMES_WITH_ENVELOPE:
        assert np.isfinite(enhance.mccree(call)).all()


@pytest.mark.parametrize("name", NAMES_WITH_ENVELOPE)
def test_call_lpc_tracks_lp_analysis_of_input(voice, name):
    call = codecs.transcode(voice, name)
    input_filters = enhance.estimate_decoded_filters(codecs.Call(voice, call.bitstream, call.lost, call.codec))
    assert np.median(lp.compute_spectral_distance_db(call.lpc, input_filters)) < 3
    assert np.median(lp.compute_spectral_distance_db(call.lpc[::-1], input_filters)) > 5


@pytest.mark.parametrize("name", ["g723_1", "g729", "amr_12k2", "amr_5k9"])
def test_transcode_conceals_lost_frame_from_received_frames(name):
    codec = codecs.get_codec(name)
    x = demo.utterance(1, 1)
    lost_frame = int(np.abs(x).argmax()) // codec.frame
    lost = np.arange(codec.count_frames(len(x))) == lost_frame
    lossless_call = codecs.transcode(x, name)
    lossy_call = codecs.transcode(x, name, lost)
    gap = slice(lost_frame * codec.frame - codec.delay, (lost_frame + 1) * codec.frame - codec.delay)
    assert_array_equal(lossy_call.audio[: gap.start], lossless_call.audio[: gap.start])
    assert (lossy_call.audio[gap] != lossless_call.audio[gap]).any()
    assert lossy_call.audio[gap].std() > 0.1 * x[gap].std()

    # The filters do not depend on the lost packet, and converge to those of the lossless call.
    packets = np.frombuffer(lossy_call.bitstream, np.uint8).reshape(len(lost), -1).copy()
    packets[lost_frame] ^= 0xFF
    assert_array_equal(codecs.Call(lossy_call.audio, packets.tobytes(), lost, codec).lpc, lossy_call.lpc)
    assert lp.compute_spectral_distance_db(lossless_call.lpc, lossy_call.lpc)[-4:].max() < 0.1


def test_transcode_lists_codecs_for_unknown_name(voice):
    with pytest.raises(InputError, match="unknown codec 'g792'.*g729"):
        codecs.transcode(voice, "g792")
