import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spklib import Channel, InputError, audio, channels, codecs, demo


def compute_mean_burst_length(lost):
    burst_count = np.sum(lost[1:] & ~lost[:-1])
    return lost.sum() / burst_count


@given(st.floats(0, 30), st.booleans())
def test_channel_sets_snr_relative_to_active_speech(snr_db, is_white):
    tone = 0.1 * np.sin(np.arange(8000))
    x = np.concatenate([np.zeros(16000), tone])
    noise = "white" if is_white else channels.babble([demo.utterance(speaker, 0) for speaker in range(4)])
    added_noise = Channel(noise=noise, snr_db=snr_db)(x).audio - x
    assert 10 * np.log10(np.mean(tone**2) / np.mean(added_noise**2)) == pytest.approx(snr_db, abs=0.05)


@given(st.integers(0, 1000), st.sampled_from([0, 1e-5]))
def test_channel_reaches_snr_with_mostly_silent_noise(voice, seed, noise_floor):
    noise_samples = np.random.default_rng(0).normal(0, np.repeat([0.1, noise_floor], [8000, 152000]))
    noise = channels.babble([noise_samples.astype(np.float32)])
    added_noise = Channel(noise=noise, snr_db=10, seed=seed)(voice).audio - voice
    assert 10 * np.log10(audio.active_power(voice) / np.mean(added_noise**2)) == pytest.approx(10, abs=0.05)


@pytest.mark.parametrize(("burst", "expected_burst_length"), [(None, 1 / 0.9), (4, 4)])
def test_channel_reaches_loss_rate_and_burst_length(voice, burst, expected_burst_length):
    lost = Channel("g729", loss_pct=10, burst=burst)(np.resize(voice, 8000 * 200)).lost
    assert lost.mean() == pytest.approx(0.1, abs=0.015)
    assert compute_mean_burst_length(lost) == pytest.approx(expected_burst_length, rel=0.1)


@pytest.mark.parametrize(("codec_name", "frame_ms"), [("g729", 10), ("amr_12k2", 20), ("g723_1", 30)])
def test_channel_converts_burst_ms_to_frames(codec_name, frame_ms):
    lost = Channel(codec_name, loss_pct=10, burst_ms=120)._draw_losses(200_000, np.random.default_rng(0))
    assert frame_ms * compute_mean_burst_length(lost) == pytest.approx(120, rel=0.06)


def test_channel_losses_depend_only_on_seed_and_samples(voice):
    lost = Channel("g729", loss_pct=20)(voice).lost
    assert_array_equal(Channel("g729", loss_pct=20, seed=0)(voice).lost, lost)
    assert (Channel("g729", loss_pct=20, seed=1)(voice).lost != lost).any()
    assert (Channel("g729", loss_pct=20)(voice / 2).lost != lost).any()


def test_channel_applies_noise_then_codecs_in_order(voice):
    noisy_voice = Channel(noise="white", snr_db=10)(voice).audio
    expected = codecs.transcode(codecs.transcode(noisy_voice, "amr_12k2").audio, "g729").audio
    assert_array_equal(Channel("amr_12k2", "g729", noise="white", snr_db=10)(voice).audio, expected)


def test_channel_applies_band_after_noise(voice):
    expected = channels.apply_band_pass(Channel(noise="white", snr_db=10)(voice).audio, (300, 3400))
    assert_allclose(Channel(noise="white", snr_db=10, band=(300, 3400))(voice).audio, expected, rtol=0, atol=1e-4)


def test_channel_applies_band_before_codec(voice):
    expected = codecs.transcode(channels.apply_band_pass(voice, (300, 3400)), "g729").audio
    assert_array_equal(Channel("g729", band=[300, 3400])(voice).audio, expected)


@pytest.mark.parametrize("frequency_hz", [100, 300, 1000, 3400, 3800])
def test_channel_band_has_fourth_order_butterworth_gain(frequency_hz):
    # The analogue prototype's gain, at frequencies that are pre-warped for the bilinear transform.
    low, high, frequency = np.tan(np.pi * np.array([300, 3400, frequency_hz]) / 8000)
    expected_gain_db = -10 * np.log10(1 + ((frequency**2 - low * high) / (frequency * (high - low))) ** 8)
    tone = 0.5 * np.sin(2 * np.pi * frequency_hz * np.arange(16000) / 8000)
    filtered_tone = Channel(band=channels.TELEPHONE_BAND)(tone).audio
    assert 20 * np.log10(filtered_tone[8000:].std() / tone.std()) == pytest.approx(expected_gain_db, abs=0.05)


def test_channel_name_starts_with_band():
    assert Channel("g729", band=[300, 3400]).name == "300-3400Hz+g729"


def test_channel_with_only_band_is_not_clean():
    assert not Channel(band=(300, 3400)).is_clean


@pytest.mark.parametrize(
    ("chain", "options", "message"),
    [
        (["g729", "g722"], {}, "rate of 8000 Hz, got g722 at 16000 Hz"),
        (["opus_12k"], {"loss_pct": 1}, "opus_12k cannot conceal"),
        ([], {"loss_pct": 1}, "loss_pct=1 requires a codec"),
        (["g729"], {"loss_pct": 101}, "^loss_pct must be between 0 and 50, got loss_pct=101$"),
        (["g729"], {"loss_pct": np.nan}, "got loss_pct=nan"),
        (["g729"], {"burst": 2}, "burst=2 requires a loss_pct"),
        (["g729"], {"loss_pct": 1, "burst": 0.5}, "at least 1 frame, got burst=0.5"),
        (["g729"], {"burst_ms": 20}, "burst_ms=20 requires a loss_pct"),
        (["g723_1"], {"loss_pct": 1, "burst_ms": 20}, "at least 30 ms.*got burst_ms=20"),
        (["g729"], {"loss_pct": 1, "burst": 2, "burst_ms": 20}, "exclude each other"),
        (["g729"], {"noise": "white"}, "noise requires snr_db"),
        ([], {"snr_db": 0}, "snr_db=0 requires noise"),
        ([], {"noise": "white", "snr_db": np.inf}, "must be finite, got snr_db=inf"),
        ([], {"noise": "pink", "snr_db": 10}, "got noise='pink'"),
        ([], {"band": "wide"}, "must be two frequencies.*got band='wide'"),
        ([], {"band": (3400, 300)}, "lower frequency first"),
        (["g729"], {"band": (50, 7000)}, "between 0 and 4000 Hz"),
    ],
)
def test_channel_rejects_invalid_parameters(chain, options, message):
    with pytest.raises(InputError, match=message):
        Channel(*chain, **options)


@pytest.mark.parametrize(
    ("talkers", "message"), [([], "at least one"), ([np.ones(800), np.zeros(800)], r"talkers\[1\] must not be silent")]
)
def test_babble_rejects_missing_or_silent_recordings(talkers, message):
    with pytest.raises(InputError, match=message):
        channels.babble(talkers)
