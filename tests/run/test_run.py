"""`Run.evaluate_grid`, `Run.score_trial` and `Run.build_system`, against the same experiments in plain calls."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import spklib
from spklib import Channel, InputError, audio, codecs, demo, features, gmm, metrics
from spklib.engine import labels
from spklib.errors import UnavailableError
from spklib.outputs import Stored
from spklib.systems import Embedding

NOISY_CHANNEL = Channel("g711u", noise="white", snr_db=10)


@pytest.fixture
def run(start):
    return start(corpus="demo:12", trials=10, codecs="g711u", enhancements="none")


def load_signal(recording, channel):
    """Return the recording as the channel delivers it, at 8 kHz."""
    samples = recording.load(channel.rate)
    if not channel.is_clean:
        samples = channel(samples).audio
    return samples if channel.rate == 8000 else scipy.signal.resample_poly(samples, 1, 2).astype(np.float32)


def compute_reference_scores(run, enrolment_channel=None, test_channel=None, duration_s=None, **enrol_options):
    """Return the scores of trial 10 for MFCC and four mixtures, from the public functions on arrays."""
    split = run.setup.split
    test_channel = test_channel or Channel()
    clean_channel = Channel(rate=test_channel.rate)

    def extract_frames(recordings, channel):
        return np.concatenate([features.extract(load_signal(recording, channel), "mfcc") for recording in recordings])

    background = [speaker.recordings[index] for index in range(10) for speaker in split.background]
    ubm = gmm.train_ubm(extract_frames(background, clean_channel), 4)
    enrolments = [
        extract_frames(speaker.recordings[:8], enrolment_channel or clean_channel) for speaker in split.enrolled
    ]
    tests = [load_signal(speaker.recordings[index], test_channel) for index in (8, 9) for speaker in split.enrolled]
    if duration_s:
        sample_count = int(duration_s * 8000)
        tests = [samples[(len(samples) - sample_count) // 2 :][:sample_count] for samples in tests]
    models = gmm.enrol(ubm, enrolments, **enrol_options)
    return gmm.score(ubm, models, [features.extract(samples, "mfcc") for samples in tests], top=None)


def read_entry_inodes(cache):
    return {path: path.stat().st_ino for path in cache.glob("stages/*/*")}


def compute_mean_mfcc(samples):
    return features.extract(samples, "mfcc").mean(axis=0)


def test_evaluate_grid_with_default_axes_equals_unfused_rows_of_thesis(start):
    run = start(features="cep,mfcc")
    expected = run.study("thesis").where(fused="")
    actual = run.evaluate_grid("copy")
    assert_frame_equal(actual.table, expected.table.assign(study="copy").reset_index(drop=True), check_exact=True)
    difference = actual.estimate("min_dcf") - expected.estimate("min_dcf")
    assert_array_equal(difference.draws, np.zeros(1000))


def test_evaluate_grid_crosses_axes_and_omits_meaningless_combinations(run):
    results = run.evaluate_grid(
        "crossed",
        systems=["gmm-ubm", Embedding("mean", compute_mean_mfcc)],
        features=["cep", "mfcc"],
        enhancements=["none", "affine"],
        enrolment_channels=["clean", "g711a"],
        test_channels=["clean", "g711u"],
        test_durations_s=[1, None],
    )
    approaches = [("mean", "", codec, "none") for codec in ("clean", "g711u")]
    for feature in ("cep", "mfcc"):
        for codec, enhancement in (("clean", "none"), ("g711u", "none"), ("g711u", "affine")):
            approaches.append(("gmm-ubm", feature, codec, enhancement))
    expected = [
        (*approach, codec, duration_s)
        for approach in approaches
        for codec in ("clean", "g711a")
        for duration_s in (1, 0)
    ]
    columns = ["system", "feature", "test_codec", "enhancement", "enrol_codec", "test_duration_s"]
    assert sorted(results.table[columns].fillna(0).itertuples(index=False, name=None)) == sorted(expected)
    assert len({load().values.tobytes() for load in results.score_loaders.values()}) == len(expected)


@pytest.mark.parametrize("duration_s", [0.25, 1, None])
def test_evaluate_grid_scores_middle_of_each_received_test(run, duration_s):
    results = run.evaluate_grid("duration", test_channels=NOISY_CHANNEL, test_durations_s=[0.25, 1, None])
    expected = compute_reference_scores(run, test_channel=NOISY_CHANNEL, duration_s=duration_s)
    scores = results.scores(test_duration_s=duration_s)
    assert_allclose(scores.values, expected, atol=1e-3)
    expected_eer_pct = 100 * metrics.eer(expected[scores.is_target], expected[~scores.is_target])
    assert results.estimate("eer_pct", test_duration_s=duration_s).value == pytest.approx(expected_eer_pct)
    means = results.means("eer_pct", "test_duration_s", "feature").mfcc
    assert means.loc[duration_s or np.nan] == pytest.approx(expected_eer_pct)


def test_evaluate_grid_enrols_through_noisy_channel_and_labels_its_noise(run):
    channels = [Channel("g711u"), NOISY_CHANNEL, Channel("g711u", noise="white", snr_db=0)]
    results = run.evaluate_grid("enrolment", enrolment_channels=channels, test_channels="clean")
    assert results.list_values("enrol_codec") == ["g711u", "g711u; white 10 dB", "g711u; white 0 dB"]
    assert results.list_values("noise") == ["none"]
    for channel, label in zip(channels, results.list_values("enrol_codec")):
        assert_allclose(results.scores(enrol_codec=label).values, compute_reference_scores(run, channel), atol=1e-3)


def test_evaluate_grid_gives_augmenting_system_only_degraded_enrolment(start, voices):
    """Enrolment through a channel must equal clean enrolment on files that already hold the channel's output."""
    run = start(corpus=voices, trials=10)
    system = run.build_system("robust", channels=(Channel("g711a"),), calibrated=False)
    axes = {"systems": system, "test_channels": "clean"}
    actual = run.evaluate_grid("degraded", enrolment_channels=NOISY_CHANNEL, **axes).scores()
    for recording in (recording for speaker in run.setup.split.enrolled for recording in speaker.recordings[:8]):
        audio.save(recording.path, NOISY_CHANNEL(recording.load()).audio)
    expected = start(out="reference", corpus=voices, trials=10).evaluate_grid("clean", **axes).scores()
    assert_allclose(actual.values, expected.values, atol=1e-3)


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        (
            "test_channels",
            ["g711u", "G711U", codecs.get_codec("g711u"), Channel("g711u"), {"g711u"}, np.array(["g711u"])],
        ),
        ("test_channels", ["clean,g711u", "[clean, g711u]", (Channel(), "g711u"), map(Channel, ["clean", "g711u"])]),
        ("enrolment_channels", [None, "clean", Channel(), [Channel()]]),
        ("features", [None, "mfcc", features.get_feature("mfcc"), ("mfcc",)]),
        ("enhancements", ["affine", ["affine"], spklib.enhance.get_enhancement("affine")]),
        ("systems", [None, "gmm-ubm", ["gmm-ubm"]]),
        ("test_durations_s", [1, 1.0, [1], np.int64(1), np.array([1.0]), range(1, 2)]),
        ("test_durations_s", [None, [None]]),
    ],
)
def test_evaluate_grid_accepts_every_form_of_axis(run, axis, values):
    expected, *tables = [run.evaluate_grid("forms", **{axis: value}).table for value in values]
    for table in tables:
        assert_frame_equal(table, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "thesis"}, "built-in study"),
        ({"name": "../other"}, "lower-case letters"),
        ({"name": "My grid"}, "lower-case letters"),
        ({"name": None}, "lower-case letters"),
        ({"systems": "gmm"}, "a system must be one of"),
        ({"systems": [compute_mean_mfcc]}, "an Embedding"),
        ({"systems": [Embedding("robust", compute_mean_mfcc)]}, "'robust' is taken"),
        ({"systems": [Embedding("a,b", compute_mean_mfcc)]}, "no comma"),
        ({"systems": ["gmm-ubm", "gmm-ubm"]}, "same labels"),
        ({"systems": "robust", "enhancements": "affine", "test_channels": "g711u"}, "no rows"),
        ({"features": "mfc"}, "did you mean mfcc"),
        ({"features": []}, "features must have at least one value"),
        ({"features": compute_mean_mfcc}, r"as Feature\("),
        ({"enhancements": "afine"}, "did you mean affine"),
        ({"test_channels": "g792"}, "unknown codec 'g792'"),
        ({"test_channels": [np.zeros(900)]}, "test_channels must hold Channel objects"),
        ({"test_channels": [Channel(noise="white", snr_db=5, seed=seed) for seed in (0, 1)]}, "same labels"),
        ({"test_channels": [codecs.Codec("g729", "Copy", 8, lambda pcm, lost: (b"", pcm))]}, "'g729' is taken"),
        ({"enrolment_channels": [None]}, "enrolment_channels must hold Channel objects"),
        ({"test_durations_s": [1, 1.0]}, "same labels"),
        ({"test_durations_s": [1, 1 + 1e-9]}, "same labels"),
        *(({"test_durations_s": [value]}, "at least 0.25 s") for value in (0, -1, 0.1, np.nan, np.inf, True, "1")),
    ],
)
def test_evaluate_grid_rejects_invalid_argument_before_any_work(run, arguments, message):
    with pytest.raises(InputError, match=message) as error:
        run.evaluate_grid(**{"name": "invalid"} | arguments)
    assert len(str(error.value)) < 400
    assert not (run.output_directory.path / "results.csv").exists()


def test_evaluate_grid_reuses_cache_of_study_and_of_earlier_call(cache, run):
    run.study("thesis")
    study_entries = read_entry_inodes(cache)
    run.evaluate_grid("grid")
    assert {path.parent.name for path in read_entry_inodes(cache).keys() - study_entries} <= {"measure_rows"}
    run.evaluate_grid("grid", test_durations_s=1)
    entries = read_entry_inodes(cache)
    assert {path.parent.name for path in entries.keys() - study_entries}.isdisjoint({"transmit", "train_ubm"})
    run.evaluate_grid("grid", test_durations_s=1)
    assert read_entry_inodes(cache) == entries


def test_evaluate_grid_stores_rows_scores_and_draws(run):
    run.study("thesis")
    axes = {"enrolment_channels": NOISY_CHANNEL, "test_channels": "g711u"}
    live = run.evaluate_grid("duration", test_durations_s=[0.5, None], **axes)
    stored = Stored.open(run).results.where(study="duration")
    assert_frame_equal(stored.table.reset_index(drop=True), live.table, rtol=1e-5)
    for duration_s in (0.5, None):
        filters = {"test_duration_s": duration_s}
        assert_array_equal(stored.scores(**filters).values, live.scores(**filters).values)
        for measure in ("isr_pct", "eer_pct", "min_dcf"):
            assert_array_equal(stored.estimate(measure, **filters).draws, live.estimate(measure, **filters).draws)
    assert spklib.gather(run).list_values("study") == ["thesis", "duration"]


def test_evaluate_grid_adds_to_stored_rows_of_same_name(run):
    for mixture_count, duration_s in ((2, 1 / 3), (4, 1 / 3), (4, 1), (4, 1 / 3)):
        system = run.build_system("gmm-ubm", mixtures=mixture_count)
        run.evaluate_grid("grid", systems=system, test_channels="clean", test_durations_s=duration_s)
    stored = Stored.open(run)
    actual = sorted(stored.results.table[["mixtures", "test_duration_s"]].itertuples(index=False, name=None))
    assert actual == [(2, 0.333333), (4, 0.333333), (4, 1)]
    assert len(stored.intervals.table) == 3 * 3
    assert stored.results.scores(mixtures=2, test_duration_s=1 / 3).values.shape == (8, 4)


def build_quantiser(bit_count):
    return codecs.Codec("quantiser", "Quantiser", 64, lambda pcm, lost: (b"", pcm >> bit_count << bit_count))


def build_truncated_feature(column_count):
    return features.Feature("truncated", lambda samples: features.static(samples, "mfcc")[:, :column_count])


CUSTOM_AXES = {
    "feature": lambda run, size: {"features": build_truncated_feature(size)},
    "feature of system": lambda run, size: {
        "systems": run.build_system("gmm-ubm", feature=build_truncated_feature(size))
    },
    "embedding": lambda run, size: {"systems": Embedding("mean", lambda samples: compute_mean_mfcc(samples)[:size])},
    "version": lambda run, size: {"systems": run.build_system("gmm-ubm", name="map", relevance=size, version=size)},
    "codec in test channel": lambda run, size: {"test_channels": Channel(build_quantiser(size), band=(300, 3400))},
    "codec in enrolment channel": lambda run, size: {
        "enrolment_channels": Channel(build_quantiser(size), noise="white", snr_db=20)
    },
}


@pytest.mark.parametrize("build_axes", CUSTOM_AXES.values(), ids=CUSTOM_AXES)
def test_evaluate_grid_drops_stored_rows_of_changed_function_and_keeps_others(run, build_axes):
    evaluate_grid = partial(run.evaluate_grid, "grid", test_channels="clean")
    builtin_results = evaluate_grid()
    old_results = evaluate_grid(test_durations_s=[0.5, 1], **build_axes(run, 3))
    new_results = evaluate_grid(test_durations_s=1, **build_axes(run, 10))
    assert not np.allclose(old_results.scores(test_duration_s=1).values, new_results.scores().values)
    stored = Stored.open(run)
    expected = pd.concat([builtin_results.table, new_results.table], ignore_index=True)
    assert_frame_equal(stored.results.table, expected, rtol=1e-5)
    assert len(stored.intervals.table.drop_duplicates(labels.CONDITION_NAMES)) == 2
    assert_array_equal(stored.results.scores(test_duration_s=1).values, new_results.scores().values)


def test_evaluate_grid_marks_rows_of_missing_codec_not_run(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SPKLIB_EVS", str(tmp_path))
    channels = ["clean", "evs_8k"]
    table = run.evaluate_grid("grid", enrolment_channels=channels, test_channels=channels).table
    assert list(table.status) == ["ok"] + ["not run: EVS_cod was not found"] * 3
    assert list(table.eer_pct.isna()) == [False, True, True, True]
    only_missing = run.evaluate_grid("missing", test_channels="evs_8k")
    assert format(only_missing.estimate("eer_pct")) == "not run"
    assert Stored.open(run).has_rows(study="missing")


def test_evaluate_grid_marks_wideband_rows_of_narrowband_corpus_not_run(run):
    channels = ["clean", "g722"]
    table = run.evaluate_grid("grid", enrolment_channels=channels, test_channels=channels).table
    assert list(table.status) == ["ok"] + ["not run: the corpus has no 16 kHz speech"] * 3


def test_evaluate_grid_mixes_wideband_and_narrowband_channels(start, voices):
    rng = np.random.default_rng(0)
    for path in voices.rglob("*.wav"):
        samples = audio.resample(audio.load(path), 8000, 16000)
        audio.save(path, samples + rng.normal(0, 0.003, len(samples)), 16000)  # the noise fills the upper band
    run = start(corpus=voices, trials=10, enhancements="none,affine")
    channels = [Channel("g711u"), Channel("g722")]
    results = run.evaluate_grid("rates", enrolment_channels=["clean", *channels], test_channels=channels)
    assert set(results.table.status) == {"ok"}
    for test_channel in channels:
        for enrolment_channel in (None, *channels):
            enrol_codec = enrolment_channel.name if enrolment_channel else "clean"
            scores = results.scores(enrol_codec=enrol_codec, rate_hz=test_channel.rate, enhancement="none")
            assert_allclose(scores.values, compute_reference_scores(run, enrolment_channel, test_channel), atol=2e-3)


def test_score_trial_equals_plain_calls_and_writes_nothing(run):
    scores = run.score_trial("gmm-ubm", NOISY_CHANNEL)
    assert_allclose(scores.values, compute_reference_scores(run, test_channel=NOISY_CHANNEL), atol=1e-3)
    assert scores.models == tuple(speaker.name for speaker in run.setup.split.enrolled)
    assert not (run.output_directory.path / "results.csv").exists()


def test_score_trial_equals_row_of_study_for_last_feature(start):
    run = start(features="cep,mfcc")
    expected = run.study("thesis", feature="mfcc", enhancement="mccree+affine", trial=1).scores()
    actual = run.score_trial("gmm-ubm", "g729", "mccree+affine", trial=1)
    assert_array_equal(actual.values, expected.values)
    assert actual.tests == expected.tests


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"enhancement": "McCree"}, InputError, "did you mean mccree"),
        ({"trial": 11}, InputError, "unknown trial 11"),
        ({"test_channel": "g711u", "enhancement": "mccree"}, UnavailableError, "no transmitted filter"),
        ({"test_channel": "g722"}, UnavailableError, "no 16 kHz speech"),
    ],
)
def test_score_trial_rejects_impossible_condition(run, options, error_type, message):
    with pytest.raises(error_type, match=message):
        run.score_trial("gmm-ubm", **options)


def adapt_means(ubm, statistics, relevance=16):
    means = (statistics.sums + relevance * ubm.means) / (statistics.counts[:, None] + relevance)
    return gmm.GMM(ubm.weights, means, ubm.variances)


def compute_posteriors(model, frames, temperature=1):
    log_densities = scipy.stats.norm.logpdf(frames[:, None], model.means, np.sqrt(model.variances)).sum(axis=2)
    return scipy.special.softmax((np.log(model.weights) + log_densities) / temperature, axis=1)


def test_build_system_scores_with_custom_adaptation(run):
    for relevance in (16, 200):
        system = run.build_system("gmm-ubm", name="custom", adaptation=partial(adapt_means, relevance=relevance))
        assert_allclose(run.score_trial(system).values, compute_reference_scores(run, relevance=relevance), atol=1e-3)


def test_build_system_trains_and_enrols_with_custom_posteriors(run):
    def score_with_temperature(temperature):
        function = partial(compute_posteriors, temperature=temperature)
        return run.score_trial(run.build_system("gmm-ubm", name="custom", posterior_function=function)).values

    expected = compute_reference_scores(run)
    assert_allclose(score_with_temperature(1), expected, atol=5e-3)
    assert np.abs(score_with_temperature(10) - expected).max() > 0.1


@pytest.mark.parametrize(
    ("option", "function"), [("adaptation", adapt_means), ("posterior_function", compute_posteriors)]
)
def test_build_system_caches_custom_function_only_under_version(start, cache, option, function):
    calls = []

    def record_call(*arguments):
        calls.append(arguments)
        return function(*arguments)

    run = start(corpus="demo:8", trials=10)
    was_called = []
    for version in ("", "", "1", "1", "2"):
        calls.clear()
        run.score_trial(run.build_system("gmm-ubm", name="custom", version=version, **{option: record_call}))
        was_called.append(bool(calls))
    assert was_called == [True, True, True, False, True]


def test_build_system_with_custom_adaptation_enters_study_under_its_name(start, run):
    system = run.build_system("gmm-ubm", name="custom", adaptation=adapt_means)
    results = start(out="added", corpus="demo:12", trials=10, systems=[system]).study("thesis", enhancement="affine")
    assert list(results.table.adaptation) == ["means", "custom"]
    assert_allclose(results.scores(system="custom").values, results.scores(system="gmm-ubm").values, atol=1e-4)


@pytest.mark.parametrize(
    ("system_name", "options", "message"),
    [
        ("gmm", {}, "unknown system 'gmm'"),
        ("gmm-ubm", {"mixture": 8}, "did you mean mixtures"),
        ("gmm-ubm", {"adaptation": adapt_means}, "needs its own name"),
        ("gmm-ubm", {"posterior_function": compute_posteriors}, "needs its own name"),
        ("neural", {"rate": 16000}, "takes no options"),
    ],
)
def test_build_system_rejects_invalid_option(run, system_name, options, message):
    with pytest.raises(InputError, match=message):
        run.build_system(system_name, **options)


def test_start_rejects_two_sided_recording_without_side(start, voices):
    audio.save(voices / "s0/u0.wav", np.column_stack([demo.utterance(speaker, 11)[:12000] for speaker in (0, 9)]))
    with pytest.raises(InputError, match="u0.wav: holds two different sides of a call; set side"):
        start(corpus=voices)
    assert start(corpus=voices, side="left").output_directory.read_record()["parameters"]["side"] == "left"
