"""Test enrolment, identification and verification with a `Gallery`."""

import math

import numpy as np
import pytest

from spklib import Channel, Gallery, InputError, audio, corpus, demo, features
from spklib.systems import Embedding

NAMES = ["007", "Zoë"]


@pytest.fixture
def gallery():
    gallery = Gallery()
    for speaker_index, name in enumerate(NAMES):
        gallery.enrol(name, [demo.utterance(speaker_index, index) for index in range(2)])
    return gallery


def test_pretrained_robust_recognises_unseen_speakers(shared):
    speakers = corpus.build_thesis_split(corpus.find_corpus(shared / "speechocean762-8k")).enrolled[::3]
    gallery = Gallery("robust")
    for speaker in speakers[:15]:
        gallery.enrol(speaker.name, [recording.path for recording in speaker.recordings[:5]])
    verdicts = [gallery.identify(Channel("g729")(speaker.recordings[9].load()).audio) for speaker in speakers]
    enrolled_verdicts = dict(zip(gallery.names, verdicts))

    assert sum(next(iter(verdict.scores)) == name for name, verdict in enrolled_verdicts.items()) >= 14
    assert sum(verdict.speaker == name for name, verdict in enrolled_verdicts.items()) >= 6
    assert sum(verdict.scores[name] >= math.log(10) for name, verdict in enrolled_verdicts.items()) >= 11
    assert all(verdict.speaker in (None, name) for name, verdict in enrolled_verdicts.items())
    assert not any(verdicts[15:])
    assert "speechocean762" in gallery.system.credit


def test_incremental_enrolment_with_saves_gives_same_scores(gallery, tmp_path, voice):
    incremental = Gallery()
    for utterance_index in range(2):
        for speaker_index, name in enumerate(NAMES):
            incremental.enrol(name, demo.utterance(speaker_index, utterance_index))
            incremental.save(tmp_path / "speakers")
            incremental = Gallery.load(tmp_path / "speakers")
    assert incremental.identify(voice) == gallery.identify(voice)

    incremental.remove("007")
    reference = Gallery()
    reference.enrol("Zoë", [demo.utterance(1, index) for index in range(2)])
    assert incremental.identify(voice) == reference.identify(voice)


def test_array_at_any_rate_equals_its_file(gallery, voice, tmp_path):
    path = tmp_path / "call.wav"
    audio.save(path, audio.resample(voice, 8000, 44100), 44100)
    samples = audio.load(path, 44100)
    assert gallery.identify(samples, rate=44100) == gallery.identify(path)
    assert gallery.enrol("new", samples, rate=44100.0) == 1
    assert gallery.enrol("new", path) == 0


def test_verify_rejects_invalid_rate(gallery, voice):
    for rate in (4000, "16k", math.nan, 8000.5):
        with pytest.raises(InputError, match="rate="):
            gallery.verify("007", voice, rate=rate)


def test_threshold_decides_identify_and_verify(gallery, voice):
    highest_threshold = max(gallery.identify(voice).scores.values()) - math.log(len(NAMES))
    assert gallery.identify(voice, highest_threshold - 0.01)
    assert not gallery.identify(voice, highest_threshold + 0.01)
    assert gallery.verify("007", voice, -math.inf).speaker == "007"
    assert not gallery.verify("007", voice, math.inf)


def test_enrol_folder_enrols_nothing_if_one_recording_is_unusable(gallery, voices):
    (voices / "s5/u0.wav").write_text("not audio")
    with pytest.raises(InputError, match="(?s)already enrolled as 007.*s5/u0.wav: damaged"):
        gallery.enrol_folder(voices)
    assert gallery.names == NAMES


def test_gallery_rejects_unknown_name_and_audio_without_speech(gallery):
    with pytest.raises(InputError, match="'Zoe' is not enrolled.*Zoë"):
        gallery.verify("Zoe", np.ones(8000))
    with pytest.raises(InputError, match="silent"):
        gallery.identify(np.zeros(8000))
    with pytest.raises(InputError, match="holds no speech"):
        gallery.enrol("noise", np.random.default_rng(0).normal(0, 0.05, 32000))


def test_identify_scores_call_with_silent_side_as_mono(gallery, voice, tmp_path):
    audio.save(tmp_path / "call.wav", np.column_stack([np.zeros(len(voice)), voice]))
    assert gallery.identify(tmp_path / "call.wav").scores == pytest.approx(gallery.identify(voice).scores, abs=0.1)


def test_number_names_same_speaker_in_every_method(gallery, voice):
    gallery.enrol(7, voice)
    assert gallery.verify(7, voice, -math.inf).speaker == "7"
    gallery.remove(7)
    assert gallery.names == NAMES


def test_uncalibrated_cosines_have_no_default_threshold(voice):
    gallery = Gallery(Embedding("mean", lambda samples: features.extract(samples, "mfcc").mean(axis=0)))
    gallery.enrol("first", voice)
    with pytest.raises(InputError, match="threshold has no default"):
        gallery.verify("first", voice)
    assert gallery.identify(voice, 0.9).speaker == "first"


def test_names_ignore_case_and_white_space(gallery, tmp_path, voice):
    assert gallery.enrol(" ZOE\u0308 ", demo.utterance(1, 2)) == 1
    audio.save(tmp_path / "Voice 3/a.wav", demo.utterance(3, 1))
    audio.save(tmp_path / "voice  3/a.wav", demo.utterance(3, 2))
    assert gallery.enrol_folder(tmp_path) == 2
    assert gallery.names == ["007", "Zoë", "Voice 3"]
    assert gallery.verify("voice 3", voice, -math.inf).speaker == "Voice 3"
    gallery.remove("zoë")
    assert gallery.names == ["007", "Voice 3"]


def save_recordings(root, directory_names):
    for index, name in enumerate(directory_names):
        audio.save(root / name / f"{index}.wav", demo.utterance(10 + index, 0))


@pytest.mark.parametrize(
    ("directory_names", "new_names"),
    [
        (["wav/a", "wav/b"], ["a", "b"]),
        (["data/wav/a/1", "data/wav/b/1"], ["a", "b"]),
        (["wav/a"], ["a"]),
        (["a"], ["a"]),
        (["Dev/day1", "Dev/day2"], ["Dev"]),
        (["zoë/home", "zoë/office"], []),
        (["march/007", "march/Zoë"], []),
    ],
)
def test_enrol_folder_finds_speaker_directories(gallery, tmp_path, directory_names, new_names):
    save_recordings(tmp_path, directory_names)
    assert gallery.enrol_folder(tmp_path) == len(directory_names)
    assert gallery.names == ["007", "Zoë", *new_names]


@pytest.mark.parametrize(
    ("directory_names", "message"),
    [
        (["a/b", "a/c"], "a: could be one speaker, or hold the speakers b, c"),
        (["wav", "wav"], "'wav' is not a speaker's name"),
        (["train/a", "test/b"], "'train' is not a speaker's name"),
        (["a", "."], "1.wav: move it"),
    ],
)
def test_enrol_folder_rejects_ambiguous_layout(tmp_path, directory_names, message):
    save_recordings(tmp_path, directory_names)
    with pytest.raises(InputError, match=message):
        Gallery("robust").enrol_folder(tmp_path)
