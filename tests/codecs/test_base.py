import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spklib import Channel, InputError, audio, codecs, corpus, enhance
from spklib.codecs.base import EncoderDecoder
from spklib.engine import speech
from spklib.engine.cache import open_scope


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ([False, True], "gsm cannot conceal"),
        ([False], r"each of 2 frames, got shape \(1,\)"),
        ([True, False], r"lost\[0\] must be False"),
    ],
)
def test_transcode_rejects_invalid_losses(voice, lost, message):
    with pytest.raises(InputError, match=message):
        codecs.transcode(voice[:320], "gsm", lost)


def test_transcode_rejects_integer_samples(voice):
    with pytest.raises(InputError, match="full scale"):
        codecs.transcode(audio.to_pcm(voice), "g729")


@pytest.mark.parametrize(
    ("roundtrip", "message"),
    [
        (lambda pcm, lost: pcm, r"\(bitstream, samples\), got ndarray"),
        (lambda pcm, lost: (b"", pcm, lost), "got a tuple of length 3"),
        (lambda pcm, lost: (None, pcm), "bitstream as bytes, got None"),
        (lambda pcm, lost: (b"", pcm.tolist()), "as an array, got list"),
        (lambda pcm, lost: (b"", pcm.astype(np.float32)), "int16 samples, got float32"),
        (lambda pcm, lost: (b"", pcm[1:]), "1600, got 1440"),
        (lambda pcm, lost: (b"", pcm.repeat(2)), "1600, got 3200"),
    ],
)
def test_transcode_rejects_invalid_roundtrip_result(voice, roundtrip, message):
    with pytest.raises(InputError, match=f"codec custom: roundtrip must return .*{message}"):
        codecs.Codec("custom", "Custom", 64, roundtrip).transcode(voice[:1600])


def test_call_envelope_raises_for_waveform_codec(voice):
    with pytest.raises(InputError, match="no transmitted filter"):
        enhance.mccree(codecs.transcode(voice, "g711u"))


@pytest.mark.parametrize("name", ["g723_1", "g729", "amr_4k75"])
def test_encoder_decoder_encodes_once_for_all_loss_rates_of_a_study(name, cache, monkeypatch):
    options = {"noise": "white", "snr_db": 20, "band": (300, 3400), "burst": 3, "seed": 3}
    channels = [Channel("g711u", name, loss_pct=loss_pct, **options) for loss_pct in (5, 20)]
    recordings = tuple(corpus.find_corpus("demo").recordings[:2])
    expected = {channel: [channel(recording.load()).audio for recording in recordings] for channel in channels}
    run_roundtrip = EncoderDecoder.__call__
    supplied_bitstreams = []

    def record_roundtrip(self, pcm, lost, bitstream=b""):
        supplied_bitstreams.append(bitstream)
        return run_roundtrip(self, pcm, lost, bitstream)

    monkeypatch.setattr(EncoderDecoder, "__call__", record_roundtrip)
    speech_list = [speech.Speech(recordings, channel) for channel in channels]
    with pytest.warns(UserWarning, match="replaced in memory"), open_scope():
        speech.prefetch_signals(speech_list, "test")
        actual = {channel_speech.channel: list(channel_speech.signals()) for channel_speech in speech_list}
    for channel in channels:
        for actual_signal, expected_signal in zip(actual[channel], expected[channel], strict=True):
            assert_array_equal(actual_signal, expected_signal)
    assert supplied_bitstreams.count(b"") == len(recordings)
