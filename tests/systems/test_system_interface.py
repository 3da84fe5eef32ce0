"""Every system behaves alike in a study and in a `Gallery`, on the synthetic demo voices."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spklib import Channel, Gallery, InputError, features
from spklib.dsp import vad
from spklib.engine import scoring
from spklib.engine.rows import Row
from spklib.engine.speech import Speech
from spklib.engine.trials import Trials
from spklib.systems import Embedding


def compute_mean_mfcc(x):
    return features.extract(x, "mfcc").mean(axis=0)


def build_system(run, name):
    if name == "embedding":
        return Embedding("mean", compute_mean_mfcc)
    if name == "plda":
        return Embedding("mean", compute_mean_mfcc, backend="plda", score_normalisation="as-norm")
    if name == "gmm-ubm":
        return run.build_system(name, feature=features.get_feature("acw"))
    return run.build_system(name)


@pytest.mark.parametrize("name", ["robust", "neural", "gmm-ubm", "embedding", "plda"])
def test_gallery_gives_the_scores_of_a_study(start, tmp_path, monkeypatch, request, name):
    if name == "neural":
        request.getfixturevalue("encoder_file")
    run = start(corpus="demo:8" if name == "neural" else "demo:16")
    system = build_system(run, name)
    study_scores = run.score_trial(system, "amr_12k2", trial=10)
    gallery = Gallery(system.fit(run.background))
    monkeypatch.setattr(vad, "extract_speech", lambda x: x)  # only a gallery removes non-speech first
    monkeypatch.setenv("SPKLIB_CACHE", str(tmp_path / "cache"))
    speakers = run.setup.split.enrolled[:3]
    for speaker in speakers:
        gallery.enrol(speaker.name, [recording.load() for recording in speaker.recordings[:8]])
    if name in ("robust", "neural"):
        gallery.save(tmp_path / "speakers.npz")
        gallery = Gallery.load(tmp_path / "speakers.npz")
    else:
        with pytest.raises(InputError, match="holds robust or neural"):
            gallery.save(tmp_path / "speakers.npz")
    verdict = gallery.identify(Channel("amr_12k2")(speakers[1].recordings[8].load()).audio, 0)
    actual = [verdict.scores[speaker_id] for speaker_id in study_scores.models[:3]]
    assert_allclose(actual, study_scores.values[1, :3], atol=1e-4)
    assert not (tmp_path / "cache").exists()  # a gallery writes no voiceprint to the cache


def test_compute_scores_matches_speakers_by_id_in_any_order(start):
    run = start()
    first, second, out_of_set = (speaker.recordings for speaker in run.setup.split.enrolled[:3])
    enrolment = Speech((second[0], first[0], second[1], *first[1:5], *second[2:6]))
    tests = Speech((first[9], out_of_set[0], second[9]))
    system = run.build_system("gmm-ubm", feature=features.get_feature("mfcc"))
    row = Row({}, system, Trials((enrolment,), (tests,), run.background))
    scores = scoring.compute_scores([row])[row]
    assert scores.models == (second[0].speaker, first[0].speaker)
    assert_array_equal(scores.is_target, [[False, True], [False, False], [True, False]])
    assert_array_equal(scores.values.argmax(axis=1)[[0, 2]], [1, 0])
