"""Test the detection of duplicate audio."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from spklib import Channel, audio, corpus, demo
from spklib.corpus import Recording
from spklib.dsp.fingerprint import compute_fingerprint, find_originals
from spklib.engine import screening


def find_copies(signals, **options):
    return find_originals([compute_fingerprint(samples) for samples in signals], **options)


def transcode_g711(samples):
    return Channel("g711u")(0.5 * samples).audio


@given(st.integers(0, 50), st.integers(0, 4000), st.floats(0.05, 2), st.sampled_from([1, -1]))
def test_copy_matches_at_any_delay_gain_and_polarity(speaker, delay, gain, polarity):
    original = demo.utterance(speaker, 0)
    copy = np.pad(polarity * gain * original, (delay, 100))
    assert find_copies([demo.utterance(speaker, 1), original, demo.utterance(speaker, 2), copy]) == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("file_name", "subtype", "rate"),
    [("a.mp3", None, 44100), ("a.mp3", None, 8000), ("a.wav", "ALAW", 8000), ("a.ogg", None, 16000)],
)
def test_real_speech_matches_in_other_formats(shared, tmp_path, file_name, subtype, rate):
    originals = [audio.load(path) for path in sorted(shared.glob("librispeech-8k/*/*/*/*.flac"))[::40]]
    copies = []
    for samples in originals:
        soundfile.write(tmp_path / file_name, audio.resample(0.5 * samples, 8000, rate), rate, subtype)
        copies.append(audio.load(tmp_path / file_name))
    assert find_copies(originals + copies, reference_count=8) == 2 * list(range(8))


def test_distinct_real_recordings_do_not_match(shared):
    recordings = corpus.find_corpus(shared / "speechocean762-8k").recordings[:400]
    signals = [recording.load() for recording in recordings]
    word_length_clips = [samples[8000:10400] for samples in signals]
    assert find_copies(signals + word_length_clips) == list(range(800))


def test_calls_that_share_long_prompt_do_not_match():
    prompt = np.concatenate([demo.utterance(9, number) for number in range(10)])
    first = np.r_[prompt, demo.utterance(0, 0)]
    second = np.r_[prompt, demo.utterance(1, 0)]
    assert find_copies([first, second, transcode_g711(second)]) == [0, 1, 1]


def test_empty_fingerprint_matches_nothing():
    assert find_originals([np.zeros(0, np.uint32)] * 2) == [0, 1]


def test_study_screening_reports_coded_copy(cache, voice):
    signals = {"original": voice, "other": demo.utterance(3, 1), "copy": transcode_g711(voice)}
    summaries, error_messages = screening.screen_recordings(
        [Recording("a", name, samples=signals[name]) for name in signals]
    )
    assert [recording.name for recording in summaries] == ["original", "other"]
    assert error_messages == ["copy: the same recording as original; remove one"]
