"""Test a gallery's calibration against its definition, and the default ones on speech that no model trained on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spklib import Channel, Gallery, InputError, audio, corpus, demo, metrics
from spklib.cli import main
from spklib.gallery import cross_validation
from spklib.gallery.calibration import Calibration, compute_error_rates, find_errors, fit_calibration

ERROR_KINDS = ["impostors accepted", "true speakers rejected", "true speakers not named", "strangers named"]


def simulate_scores(rng, speaker_indices, speaker_count, *, separation):
    is_target = speaker_indices[:, None] == np.arange(speaker_count)
    return rng.standard_normal(is_target.shape) + separation * is_target


def measure_errors(transform, scores, speaker_indices):
    return compute_error_rates(find_errors(transform, scores, speaker_indices))


@given(arrays(float, st.integers(2, 9), elements=st.floats(-50, 50)), st.floats(0.05, 5))
def test_cohort_level_is_log_mean_exp_of_other_scores(scores, temperature):
    count = len(scores)
    calibration = Calibration(2, -1, 0.5, temperature)
    log_means = [scipy.special.logsumexp(np.delete(scores, i) / temperature, b=1 / (count - 1)) for i in range(count)]
    cohort_levels = ((count - 1) * temperature * np.array(log_means) + 0.5) / count
    assert calibration(scores) == pytest.approx(2 * (scores - cohort_levels) - 1, abs=1e-8)
    assert np.all(np.diff(calibration(np.sort(scores))) >= -1e-9)
    assert calibration(scores[:1]) == pytest.approx(2 * (scores[:1] - 0.5) - 1)


def test_fit_gives_likelihood_ratios_at_any_score_level():
    rng = np.random.default_rng(0)
    speaker_indices = np.arange(2000) % 25  # Five of the speakers are out of set.
    training_scores = simulate_scores(rng, speaker_indices, 20, separation=3)
    test_scores = simulate_scores(rng, speaker_indices, 20, separation=3) + rng.normal(0, 2, (2000, 1))
    ratios = fit_calibration([(training_scores, speaker_indices)])(test_scores)
    is_target = metrics.is_target(test_scores, speaker_indices)
    trials = (ratios[is_target], ratios[~is_target])
    assert metrics.cllr(*trials) < metrics.min_cllr(*trials) + 0.03
    with pytest.raises(InputError, match="check the directory names"):
        fit_calibration([(-training_scores, speaker_indices)])


@given(st.integers(0, 1000), st.integers(10, 60), st.integers(3, 12))
def test_fit_limits_false_accepts_per_trial_and_per_call(seed, call_count, speaker_count):
    speaker_indices = np.arange(call_count) % speaker_count
    is_target = speaker_indices[:, None] == np.arange(speaker_count)
    scores = np.random.default_rng(seed).standard_t(3, is_target.shape) + 8 * is_target
    error_rates = measure_errors(cross_validation.fit_candidate(scores, speaker_indices), scores, speaker_indices)
    assert error_rates["impostors accepted"] <= 1
    assert error_rates["strangers named"] <= 1


def test_error_rates_remove_caller_to_make_out_of_set_trial():
    scores = np.array([[9.0, 2.5], [5, 1], [2.5, 3.1]])
    speaker_indices = np.array([0, 1, 2])
    assert list(measure_errors(np.asarray, scores, speaker_indices).values()) == [100, 50, 50, 100]
    assert measure_errors(lambda values: values - 0.5, scores, speaker_indices)["impostors accepted"] == 50


def test_cross_validation_counts_error_that_fit_on_all_calls_hides():
    speaker_indices = np.arange(33) % 11
    scores = simulate_scores(np.random.default_rng(0), speaker_indices, 10, separation=12)
    scores[speaker_indices == 10, 0] += 12  # The out-of-set speaker sounds like speaker 0, in 3 of the 33 calls.
    fitted = cross_validation.fit_candidate(scores, speaker_indices)
    assert measure_errors(fitted, scores, speaker_indices)["strangers named"] == 0
    assert cross_validation.cross_validate(scores, speaker_indices)["strangers named"] == pytest.approx(100 * 3 / 33)


@pytest.mark.parametrize("out_of_set_count", [1, 2, 20])
def test_cross_validation_handles_single_enrolled_speaker(out_of_set_count):
    speaker_indices = np.r_[np.zeros(10, int), 1 + np.arange(20) % out_of_set_count]
    scores = simulate_scores(np.random.default_rng(0), speaker_indices, 1, separation=20)
    assert set(cross_validation.cross_validate(scores, speaker_indices).values()) == {0}


@pytest.mark.parametrize(
    ("candidate_rates", "expected"),
    [((1, 5, 10, 2), True), ((1, 10, 20, 2), False), ((1, 2, 5, 13), False), ((2, 5, 10, 2), False)],
)
def test_improvement_must_hold_per_trial_and_per_call(candidate_rates, expected):
    current = dict(zip(ERROR_KINDS, (1, 10, 20, 2)))
    assert cross_validation.is_improvement(dict(zip(ERROR_KINDS, candidate_rates)), current) == expected


@pytest.mark.parametrize(
    ("system_name", "max_error_rates"),
    [("neural", (1, 5, 10, 3)), ("robust", (2, 25, 60, 3))],
    ids=["neural", "robust"],
)
def test_default_calibration_is_safe_on_timit(shared, encoder_file, tmp_path, system_name, max_error_rates):
    gallery = Gallery(system_name)
    channels = [Channel(), Channel("amr_4k75"), Channel("g729", band=(300, 3400))]
    for speaker in corpus.find_corpus(shared / "timit-sample").speakers:
        name = speaker.name
        gallery.enrol(name, [recording.path for recording in speaker.recordings[:7]])
        for recording, channel in zip(speaker.recordings[7:], channels):
            samples = channel(recording.load()).audio
            audio.save(tmp_path / name / f"{recording.name}.wav", samples)

    ring_tone = 0.3 * np.sin(2 * np.pi * 425 * np.arange(32000) / 8000) * (np.arange(32000) % 24000 < 8000)
    with_click = np.concatenate([samples[:200], [0.95, -0.95], samples[202:]])
    expected = gallery.verify(name, samples).scores[name]
    for degraded in (samples + 0.2, with_click, np.concatenate([ring_tone, samples])):
        assert gallery.verify(name, degraded).scores[name] == pytest.approx(expected, abs=1)

    error_rates = gallery.calibrate(tmp_path)["before"]
    for (kind, error_rate), max_error_rate in zip(error_rates.items(), max_error_rates, strict=True):
        assert error_rate <= max_error_rate, kind


def test_improvement_excludes_rejecting_most_speakers():
    current = dict(zip(ERROR_KINDS, (20, 10, 20, 60)))
    assert cross_validation.is_improvement(dict(zip(ERROR_KINDS, (1, 40, 60, 0))), current)
    assert not cross_validation.is_improvement(dict(zip(ERROR_KINDS, (1, 82, 95, 0))), current)
    assert cross_validation.is_improvement(
        dict(zip(ERROR_KINDS, (1, 60, 95, 0))), dict(zip(ERROR_KINDS, (100, 0, 10, 100)))
    )


def synthesise_call(speaker, number):
    """Return 8 s of one of the voices that the small `robust` was not fitted on."""
    return np.concatenate([demo.utterance(100 + speaker, 4 * number + index) for index in range(4)])


@pytest.fixture(scope="module")
def enrolled_path(tmp_path_factory):
    """Return the path of a gallery whose small `robust` was fitted on other synthetic voices."""
    template = Gallery.load(Path(__file__).parents[1] / "data" / "gallery-format-2-robust.npz")
    gallery = Gallery(template.system)
    gallery.calibration = template.calibration
    for speaker in range(4):
        gallery.enrol(f"s{speaker}", [synthesise_call(speaker, number) for number in range(4)])
    path = tmp_path_factory.mktemp("gallery") / "speakers.npz"
    gallery.save(path)
    return path


@pytest.fixture
def gallery(enrolled_path, tmp_path, monkeypatch):
    """Return a gallery of the speakers s0 to s3, in a working directory that has five calls each of s0 to s4."""
    monkeypatch.chdir(tmp_path)
    for speaker, number in np.ndindex(5, 5):
        audio.save(f"calls/s{speaker}/{number}.wav", synthesise_call(speaker, 4 + number))
    return Gallery.load(enrolled_path)


def test_calibrate_replaces_worse_calibration(gallery, capsys):
    gallery.calibration = replace(gallery.calibration, offset=30)
    gallery.save("speakers.npz")
    Path("calls/s1").rename("calls/S1 ")
    assert main(["calibrate", "calls"]) == 0
    output = capsys.readouterr().out
    assert "(strangers): s4\n" in output
    assert "impostors accepted          100.0%" in output
    calibrated = Gallery.load("speakers.npz")
    assert calibrated.names == gallery.names
    new_calls = [(f"s{speaker}", synthesise_call(speaker, 20 + n)) for speaker, n in np.ndindex(4, 3)]
    assert sum(bool(calibrated.verify(name, samples)) for name, samples in new_calls) >= len(new_calls) / 2
    nontarget_scores = [calibrated.identify(synthesise_call(speaker, 0)).scores.values() for speaker in range(5, 15)]
    assert np.mean([score >= np.log(10) for scores in nontarget_scores for score in scores]) <= 0.1


def test_calibrate_keeps_calibration_when_directory_is_misspelt(gallery):
    assert gallery.calibrate("calls").is_applied
    old_calibration = gallery.calibration
    for speaker, number in np.ndindex(5, 5):
        audio.save(f"calls/s{speaker}/{number}.wav", synthesise_call(speaker, 10 + number))
    is_rejected = [not gallery.verify(f"s{speaker}", f"calls/s{speaker}/{n}.wav") for speaker, n in np.ndindex(3, 5)]
    Path("calls/s3").rename("calls/z3")
    report = gallery.calibrate("calls")
    assert gallery.calibration == old_calibration
    assert report.out_of_set_names == ["s4", "z3"]
    assert report == {"before": report["before"], "after": report["before"]}
    assert report["before"]["true speakers rejected"] == pytest.approx(100 * np.mean(is_rejected))


def test_calibrate_rejects_coded_copy_of_enrolment(gallery):
    audio.save("calls/s2/copy.flac", Channel("g711a")(0.5 * synthesise_call(2, 1)).audio)
    with pytest.raises(InputError, match="copy.flac: is enrolled, as s2"):
        gallery.calibrate("calls")


def test_calibrate_counts_copies_of_call_once(gallery):
    for name in gallery.names[1:]:
        gallery.remove(name)
    for number in range(5):
        audio.save(f"calls/s0/copy{number}.wav", 0.5 * synthesise_call(0, 4 + number))
    with pytest.raises(InputError, match="5 calls are from enrolled speakers; give 10"):
        gallery.calibrate("calls")
