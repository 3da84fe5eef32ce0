"""The written findings of notebooks 00, 09 to 15 and 99 are true of the published run."""

from itertools import pairwise

import pandas as pd
import pytest

from spklib import enhance
from spklib.analysis import reported_results, thesis_tables
from spklib.engine import estimates
from spklib.studies import neural, puzzle, stress
from tests.published_text import WrittenFindings, load_definitions

CODECS = ["g723_1", "g729", "amr_12k2"]
MEASURES = ["id_error_pct", "eer_pct"]
FOLDS = "speechocean762 in folds"
WITHIN_CHAPTER = "LibriSpeech within a chapter"
ACROSS_CHAPTERS = "LibriSpeech across chapters"
HOLDS = "holds"
FAILS = "does not hold"
BABBLE = {"noise": "babble", "snr_db": 10}


def format_pct(estimate, digits=1):
    return f"{estimate.value:.{digits}f}%"


def format_points(estimate):
    return f"{estimate.value:.1f} points"


def is_positive(difference):
    return difference.low > 0


def includes_zero(difference):
    return difference.low < 0 < difference.high


class PublishedQuantities:
    """The quantities that the text quotes. An error is the identification error unless `measure` names another."""

    def __init__(self, published):
        self.published = published
        self.results = published.results
        self.claims = published.table("claims")
        fold_claims = self.claims[self.claims.corpus.isin(published.record["folds"])]
        self.verdicts = fold_claims.pivot(index="claim", columns="corpus", values="verdict")

    def count_speakers(self, study, role="enrolled"):
        return len(self.published.record["speakers"][study][role])

    def estimate(self, study, measure="id_error_pct", **filters):
        return self.results.estimate(measure, study=study, **filters)

    def estimate_mfcc(self, enhancement="none", test_codec=CODECS, corpus=None):
        """Return the error of MFCC on the thesis's split, or else in the folds of `corpus`."""
        filters = {"variant": "default", "feature": "mfcc", "enhancement": enhancement, "test_codec": test_codec}
        return self.estimate("replication", corpus=corpus, **filters) if corpus else self.estimate("thesis", **filters)

    def estimate_mfcc_gain(self, enhancement, corpus=None):
        return self.estimate_mfcc(corpus=corpus) - self.estimate_mfcc(enhancement, corpus=corpus)

    def estimate_thesis_best(self, measure="id_error_pct", codecs=CODECS):
        thesis = self.results.where(study="thesis", variant="default")
        conditions = [thesis_tables.find_best_condition(thesis, measure, codec) for codec in codecs]
        return estimates.mean(thesis.estimate(measure, **condition) for condition in conditions)

    def estimate_robust(self, measure="id_error_pct", variant="default", test_codec=CODECS, **filters):
        return self.estimate("robust", measure, system="robust", variant=variant, test_codec=test_codec, **filters)

    def estimate_ablation_cost(self, variant, measure="id_error_pct"):
        trials = self.results.where(study="robust", variant=variant).list_values("trial")
        return self.estimate_robust(measure, variant) - self.estimate_robust(measure, trial=trials)

    def estimate_nonspeech_isr(self):
        return self.estimate_robust("isr_pct", "pauses-only")

    def estimate_mismatch(self, enrol_codec, test_codec, measure="id_error_pct", variant="default"):
        return self.estimate("mismatch", measure, variant=variant, enrol_codec=enrol_codec, test_codec=test_codec)

    def estimate_matched_gain(self, codec):
        return self.estimate_mismatch("clean", codec) - self.estimate_mismatch(codec, codec)

    def estimate_across_chapters(self, system, measure="id_error_pct", **filters):
        defaults = {"variant": "default", "test_codec": neural.SEEN_CHANNELS, "rate_hz": 8000}
        return self.estimate("neural", measure, system=system, **defaults | filters)

    def estimate_extractor(self, measure="id_error_pct", enhancement="none", **filters):
        return self.estimate_across_chapters("neural", measure, variant="encoder", enhancement=enhancement, **filters)

    def estimate_step_gains(self, measure):
        """Return the gains of the adapter, the augmented enrolment and WCCN, each over the step before it."""
        variants = ["encoder", "adapter", "channels", "default"]
        errors = [self.estimate_across_chapters("neural", measure, variant=v, enhancement="none") for v in variants]
        return [before - after for before, after in pairwise(errors)]

    def estimate_stress(self, system_name, **filters):
        defaults = {"noise": "none", "loss_pct": 0, "rate_hz": 8000}
        return self.estimate("stress", **stress.SYSTEM_FILTERS[system_name], **defaults | filters)

    def list_stress_codecs(self):
        """Return the names of the narrowband channels that are a single codec."""
        names = self.results.where(study="stress", rate_hz=8000).list_values("test_codec")
        return [name for name in names if name != "clean" and "+" not in name and "Hz" not in name]

    def find_worst_codec_error(self, system_name):
        return max(self.estimate_stress(system_name, test_codec=name).value for name in self.list_stress_codecs())

    def get_far_pct(self, variant):
        return self.published.table("robust_threshold").set_index("Test").loc[variant, "FAR (%)"]

    def count_claims(self):
        """Return how many of the thesis's claims hold somewhere, fail somewhere, do neither, and do both."""
        holds = self.verdicts.eq(HOLDS).any(axis=1)
        fails = self.verdicts.eq(FAILS).any(axis=1)
        return holds.sum(), fails.sum(), (~holds & ~fails).sum(), (holds & fails).sum()

    def select_verdicts(self, claim_prefix):
        verdicts = self.verdicts[self.verdicts.index.str.startswith(claim_prefix)]
        assert len(verdicts), f"no claim starts with {claim_prefix!r}"
        return verdicts

    def has_verdict(self, verdict, claim_prefix, corpora=(FOLDS, WITHIN_CHAPTER, ACROSS_CHAPTERS)):
        """Return whether every claim that starts with `claim_prefix` has `verdict` on all these corpora."""
        return self.select_verdicts(claim_prefix)[list(corpora)].eq(verdict).all(axis=None)

    def never_holds(self, claim_prefix):
        return self.select_verdicts(claim_prefix).ne(HOLDS).all(axis=None)


@pytest.fixture(scope="module")
def run(published):
    return PublishedQuantities(published)


@pytest.fixture(scope="module")
def puzzle_changes(run):
    return load_definitions("14").compute_isr_changes(run.results.where(study="puzzle"))


@pytest.fixture(scope="module")
def puzzle_matches(puzzle_changes):
    return load_definitions("14").match_pattern(puzzle_changes)


@pytest.fixture(scope="module")
def only_enrolment_harm_matches(puzzle_matches):
    """Whether some candidates give the mismatch paper's pattern, and all of them change only the enrolment."""
    names = puzzle_matches.query("pattern == 'yes'").index.intersection(puzzle.CANDIDATES)
    candidates = [puzzle.CANDIDATES[name] for name in names]
    return bool(candidates) and all(c.is_enrolment_only or c.enrolment_count < 5 for c in candidates)


@pytest.fixture
def read_findings(published):
    """Return a reader of a notebook's findings, which then checks that the test has covered every number in them."""
    opened_findings = []

    def read(notebook_number):
        opened_findings.append(WrittenFindings(notebook_number))
        return opened_findings[-1].assert_says

    assert published.record["corpus"]["name"] == "speechocean762"
    yield read
    for findings in opened_findings:
        findings.assert_all_numbers_checked()


def check_abstract(assert_says, run):
    clean = run.estimate_mfcc(test_codec="clean")
    assert_says(f"Codecs raise the identification errors from {format_pct(clean)} to {format_pct(run.estimate_mfcc())}")
    assert_says(f"back to {format_pct(run.estimate_mfcc('affine'))}", is_positive(run.estimate_mfcc_gain("affine")))
    hold_count, fail_count, open_count, _ = run.count_claims()
    assert_says(f"{len(run.verdicts)} conclusions, {hold_count} hold, {fail_count} fail and {open_count} stay open")
    assert_says("enrolling through the test's codec helps", is_positive(run.estimate_matched_gain("g729")))
    other_session = run.estimate_mfcc(test_codec="clean", corpus=ACROSS_CHAPTERS)
    coded = run.estimate_mfcc(corpus=WITHIN_CHAPTER)
    assert_says("A change of recording session costs more than the codecs do", other_session.low > coded.high)
    errors = [format_pct(run.estimate_across_chapters(name)) for name in ("gmm-ubm", "sherpa-onnx", "neural")]
    template = "misidentifies {} of the tests, a pretrained neural network {}, and the same network with our channel"
    assert_says(f"{template} adapter {{}}".format(*errors))


def check_main_findings_on_the_papers(assert_says, run, only_enrolment_harm_matches):
    thesis = run.results.where(study="thesis", variant="default", fused="", enhancement="none")
    assert_says("GMM-UBM on its best feature", thesis.best("isr_pct", "feature") == {"feature": "mfcc"})
    clean = run.estimate_mfcc(test_codec="clean")
    assert_says("Codecs about double the errors", 1.75 < run.estimate_mfcc().value / clean.value < 2.25)
    errors = [format_pct(run.estimate_mfcc(test_codec=name)) for name in ("clean", *CODECS)]
    assert_says(f"On {run.count_speakers('thesis')} speakers of speechocean762")
    assert_says("{} of clean tests, {} through G.723.1, {} through G.729 and {} through AMR 12.2".format(*errors))
    assert_says(f"from {format_pct(run.estimate_mfcc())} to {format_pct(run.estimate_mfcc('affine'))}")
    assert_says(f"lowers it to {format_pct(run.estimate_mfcc('mccree'))}")
    assert_says("that gain is clear only when", includes_zero(run.estimate_mfcc_gain("mccree")))
    speaker_count = run.published.record["corpus"]["speakers"]
    assert_says(f"all {speaker_count} speakers are tested", is_positive(run.estimate_mfcc_gain("mccree", FOLDS)))

    hold_count, fail_count, open_count, contradiction_count = run.count_claims()
    assert_says("Half of the thesis's conclusions hold", 0.45 < hold_count / len(run.verdicts) < 0.55)
    assert_says(f"We test {len(run.verdicts)} of them")
    assert_says(f"{hold_count} hold in at least one of these tests, {fail_count} fail in at least one")
    assert_says(f"and {open_count} stay open. None holds in one test and fails in another", contradiction_count == 0)

    errors = [format_pct(run.estimate_mismatch(name, "g729")) for name in ("clean", "g729")]
    assert_says(f"GMM-UBM and {run.count_speakers('mismatch')} speakers")
    assert_says("lowers the errors on G.729 tests from {} to {}".format(*errors))
    assert_says("only by harming the enrolment speech", only_enrolment_harm_matches)


def check_main_findings_on_our_systems(assert_says, run):
    robust = run.estimate_robust()
    assert_says(f"misidentifies {format_pct(robust)} of the coded tests")
    thesis_best = run.estimate_thesis_best()
    assert_says(f"told the codec, misidentifies {format_pct(thesis_best)}", is_positive(thesis_best - robust))
    assert_says(f"identify the speaker in {format_pct(run.estimate_nonspeech_isr(), 0)} of the tests")
    errors = [run.estimate_mfcc(test_codec="clean", corpus=name) for name in (WITHIN_CHAPTER, ACROSS_CHAPTERS)]
    assert_says("on clean speech from {} to {}".format(*map(format_pct, errors)))

    assert_says(f"On {run.count_speakers('neural')} LibriSpeech readers")
    errors = [format_pct(run.estimate_across_chapters(name)) for name in ("gmm-ubm", "robust", "sherpa-onnx", "neural")]
    assert_says("misidentifies {} of the tests and `robust` {}".format(*errors[:2]))
    assert_says("misidentifies {} with a pretrained extractor, and our system `neural` {}".format(*errors[2:]))
    sherpa_error = run.estimate_across_chapters("sherpa-onnx", test_codec="g726_16k")
    neural_error = run.estimate_across_chapters("neural", test_codec="g726_16k")
    assert_says("sherpa-onnx beats `neural`", sherpa_error.value < neural_error.value)
    phrase = f"with {format_pct(sherpa_error)} against {format_pct(neural_error)}, though not clearly"
    assert_says(phrase, includes_zero(neural_error - sherpa_error))

    babble = {name: run.estimate_stress(name, **BABBLE) for name in stress.SYSTEM_FILTERS}
    is_harder = all(
        error.value > run.find_worst_codec_error(name) for name, error in babble.items() if name != "neural"
    )
    assert_says("For the GMM systems, noise is harder than any codec", is_harder)
    assert_says(f"`robust` misidentifies {format_pct(babble['robust'], 0)} of speechocean762's tests")
    phrase = f"no clear gain over the MFCC baseline's {format_pct(babble['unenhanced'], 0)}"
    assert_says(phrase, includes_zero(babble["robust"] - babble["unenhanced"]))
    assert_says(f"`neural` misidentifies {format_pct(babble['neural'], 0)}, but")


def check_headline_captions(assert_says, run):
    assert_says(f"{run.count_speakers('neural')} LibriSpeech readers are enrolled")
    for baseline_name, name, template in (
        ("sherpa-onnx", "neural", "sherpa-onnx misidentifies {} of the tests against {} for `neural`"),
        ("gmm-ubm", "robust", "MFCC with the affine transform {} against {} for `robust`"),
    ):
        baseline_error = run.estimate_across_chapters(baseline_name, test_codec="g726_16k")
        error = run.estimate_across_chapters(name, test_codec="g726_16k")
        assert_says(template.format(format_pct(baseline_error), format_pct(error)), baseline_error.value < error.value)
        assert_says("The 95% intervals of both differences include zero", includes_zero(error - baseline_error))
    enrolled_count = run.count_speakers("thesis")
    background_count = run.count_speakers("thesis", "background")
    assert_says(f"{enrolled_count} speakers of speechocean762 are enrolled, and {background_count} others")
    assert_says(f"give an ISR of {format_pct(run.estimate_nonspeech_isr(), 0)}")


def test_overview_matches_published_run(read_findings, run, only_enrolment_harm_matches):
    assert_says = read_findings("00")
    check_abstract(assert_says, run)
    check_main_findings_on_the_papers(assert_says, run, only_enrolment_harm_matches)
    check_main_findings_on_our_systems(assert_says, run)
    check_headline_captions(assert_says, run)


def test_codec_mismatch_findings_match_published_run(read_findings, run):
    assert_says = read_findings("09")
    assert_says(f"the published run, on {run.count_speakers('mismatch')} speakers")
    codecs = run.results.where(study="mismatch").list_values("test_codec")
    gains = [run.estimate_matched_gain(name) for name in codecs if name.startswith(("amr", "evs"))]
    assert_says("for every rate of AMR and EVS", all(map(is_positive, gains)))
    assert_says("beats clean enrolment for G.729", is_positive(run.estimate_matched_gain("g729")))
    isrs = [format_pct(run.estimate_mismatch(name, "g729", "isr_pct")) for name in ("clean", "g729")]
    assert_says("raises the ISR from {} to {}".format(*isrs))
    reported = reported_results.load_results("mismatch").where(test_codec="g729")
    loss = reported.estimate("isr_pct", enrol_codec="clean") - reported.estimate("isr_pct", enrol_codec="g729")
    assert_says(f"reports a loss of {format_points(loss)}")
    gain_values = [gain.value for gain in gains]
    assert_says(f"the gain is {min(gain_values):.1f} to {max(gain_values):.1f} points")
    g711_gains = map(run.estimate_matched_gain, ["g711u", "g711a"])
    assert_says("For G.711 there is no clear difference", all(map(includes_zero, g711_gains)))
    clean_isr = run.estimate_mismatch("clean", "clean", "isr_pct")
    coded_isr = run.estimate_mismatch("g729", "clean", "isr_pct")
    assert_says(f"from {format_pct(clean_isr)} to {format_pct(coded_isr)}", is_positive(clean_isr - coded_isr))

    verdicts = run.claims.query("paper == 'mismatch'").set_index("claim").verdict
    counts = verdicts.value_counts()
    assert_says(f"{len(verdicts)} claims, {counts[HOLDS]} hold, {counts[FAILS]} do not hold")
    assert_says(f"for {counts['cannot tell']} the data cannot tell")
    assert_says("does rise with AMR's bit rate", verdicts.filter(regex="^AMR: ").tolist() == [HOLDS])
    assert_says("both measures of speech quality", verdicts.filter(like="speech quality").tolist() == [HOLDS] * 2)

    def estimate_leak_gain(enrol_codec, test_codec):
        leaked_error = run.estimate_mismatch(enrol_codec, test_codec, variant="leak-equal-speech")
        return run.estimate_mismatch(enrol_codec, test_codec) - leaked_error

    clean_gain = estimates.mean(estimate_leak_gain("clean", name) for name in codecs if name != "clean")
    matched_gain = estimates.mean(estimate_leak_gain(name, name) for name in codecs if name != "clean")
    assert_says(f"by {format_points(clean_gain)} after clean enrolment and by {format_points(matched_gain)} after")
    leaked_errors = [run.estimate_mismatch(name, "g729", variant="as-printed") for name in ("clean", "g729")]
    assert_says("The leak does not explain the disagreement", is_positive(leaked_errors[0] - leaked_errors[1]))


def test_robust_findings_match_published_run(read_findings, run):
    assert_says = read_findings("10")
    assert_says(f"the published run, on {run.count_speakers('thesis')} speakers")
    for measure, template in zip(MEASURES, ["misidentifies {} of the tests against {}", "its EER is {} against {}"]):
        gains = [run.estimate_thesis_best(measure, [c]) - run.estimate_robust(measure, test_codec=c) for c in CODECS]
        assert_says("beats the thesis's best on every codec", all(map(is_positive, gains)))
        errors = run.estimate_robust(measure), run.estimate_thesis_best(measure)
        assert_says(template.format(*map(format_pct, errors)))
        unseen_cost = run.estimate_ablation_cost("codec-unseen", measure)
        assert_says("out of its training makes no clear difference", includes_zero(unseen_cost))
        for name in ("prosody", "channels", "rooms", "whitening"):
            cost = run.estimate_ablation_cost(f"without-{name}", measure)
            assert_says("the augmentation or WCCN makes no clear difference to either measure", includes_zero(cost))
        for name in ("gmm-band20", "gmm-mel20"):
            cost = run.estimate_ablation_cost(f"without-{name}", measure)
            assert_says("only the supervector is clearly needed", includes_zero(cost))
    cost = run.estimate_ablation_cost("without-cohort")
    assert_says(f"the identification errors rise by {format_points(cost)}", is_positive(cost))
    cost = run.estimate_ablation_cost("without-supervector-mel36")
    assert_says(f"without it the errors rise by {format_points(cost)}", is_positive(cost))
    chance_pct = 100 / run.count_speakers("thesis")
    assert_says(f"an ISR of {format_pct(run.estimate_nonspeech_isr())}, where chance is {chance_pct:.1f}%")

    within = run.estimate_robust(variant="within-session", test_codec="clean")
    across = run.estimate_robust(variant="across-sessions", test_codec="clean")
    baseline = run.estimate("robust", system="gmm-ubm", variant="across-sessions", test_codec="clean")
    [sample] = across.samples
    assert_says(f"clean speech of {sample.speaker_count} LibriSpeech readers")
    assert_says(f"{format_pct(within)} of the tests within a chapter and {format_pct(across)} across chapters")
    assert_says(f"on MFCC misidentifies {format_pct(baseline)}", includes_zero(across - baseline))
    assert_says(f"{run.get_far_pct('default'):.1f}% on speechocean762 and {run.get_far_pct('across-sessions'):.1f}%")


def test_channel_findings_match_published_run(read_findings, run):
    assert_says = read_findings("11")
    assert_says(f"the published run, on {run.count_speakers('thesis')} speakers")
    baseline = run.estimate_stress("unenhanced", test_codec=run.list_stress_codecs())
    compensated = run.estimate_stress("thesis", test_codec=run.list_stress_codecs())
    phrase = f"lowers the errors of the MFCC baseline from {format_pct(baseline)} to {format_pct(compensated)}"
    assert_says(phrase, is_positive(baseline - compensated))
    baseline = run.estimate_stress("unenhanced", noise=["white", "babble"])
    compensated = run.estimate_stress("thesis", noise=["white", "babble"])
    phrase = f"raises them from {format_pct(baseline)} to {format_pct(compensated)}"
    assert_says(phrase, is_positive(compensated - baseline))

    babble = {name: run.estimate_stress(name, **BABBLE) for name in stress.SYSTEM_FILTERS}
    is_best = all(is_positive(babble[name] - babble["neural"]) for name in ("unenhanced", "thesis", "robust"))
    assert_says(f"it misidentifies {format_pct(babble['neural'])} of the tests", is_best)
    assert_says(
        f"`robust`, at {format_pct(babble['robust'])}, is not clearly better than the MFCC baseline, at "
        f"{format_pct(babble['unenhanced'])}",
        includes_zero(babble["robust"] - babble["unenhanced"]),
    )

    band = {name: run.estimate_stress(name, test_codec="300-3400Hz+g729") for name in stress.SYSTEM_FILTERS}
    band_alone = run.estimate_stress("unenhanced", test_codec="300-3400Hz")
    assert_says("worse than any one codec", band_alone.low > run.find_worst_codec_error("unenhanced"))
    g729 = run.estimate_stress("unenhanced", test_codec="g729")
    assert_says(f"from {format_pct(g729)} to {format_pct(band['unenhanced'])}")
    assert_says("compensation makes no clear difference", includes_zero(band["thesis"] - band["unenhanced"]))
    assert_says(f"misidentify {format_pct(band['robust'])} and {format_pct(band['neural'])}")

    tandem = run.estimate_stress("unenhanced", test_codec="g729+g729")
    lossy = run.estimate_stress("unenhanced", test_codec="g729", loss_pct=10, loss_burst=None)
    assert_says("A second codec costs the GMM-UBM more than lost packets", tandem.low > lossy.high)
    assert_says(f"MFCC baseline to {format_pct(tandem)}")
    assert_says(f"Losing 10% of the packets independently raises them to {format_pct(lossy)}")
    clean = run.estimate_stress("unenhanced", test_codec="clean", rate_hz=16000)
    coded = run.estimate_stress("unenhanced", test_codec="amr_wb_6k6", rate_hz=16000)
    assert_says(f"{format_pct(clean)} of clean wideband tests, and {format_pct(coded)}", is_positive(coded - clean))


def test_neural_findings_match_published_run(read_findings, run):
    assert_says = read_findings("12")
    assert_says(f"the published run, on {run.count_speakers('neural')} readers")
    errors = [run.estimate_across_chapters(name) for name in ("gmm-ubm", "robust", "sherpa-onnx", "neural")]
    assert_says("{} of the tests, `robust` {}, sherpa-onnx {} and `neural` {}".format(*map(format_pct, errors)))
    gains = [before - after for before, after in pairwise(errors)]
    assert_says("Each is clearly better than the one before it", all(map(is_positive, gains)))
    assert_says("A pretrained extractor matters most", max(gains, key=lambda gain: gain.value) is gains[1])
    errors = [run.estimate_extractor(test_codec="clean", rate_hz=rate_hz) for rate_hz in (16000, 8000)]
    assert_says("{} of clean tests at 16 kHz, {} of clean tests at 8 kHz".format(*map(format_pct, errors)))
    assert_says(f"and {format_pct(run.estimate_extractor())} over the four channels")

    cost = run.estimate_extractor(enhancement="affine") - run.estimate_extractor()
    assert_says(f"raises its errors by {format_points(cost)}", is_positive(cost))
    cost = run.estimate_extractor(enhancement="mccree") - run.estimate_extractor()
    assert_says("McCree's method makes no clear difference to them", includes_zero(cost))
    cost = run.estimate_extractor("eer_pct", "mccree") - run.estimate_extractor("eer_pct")
    assert_says(f"raises the EER by {format_points(cost)}", is_positive(cost))

    adapter_gain, *other_gains = run.estimate_step_gains("id_error_pct")
    assert_says(f"It lowers the errors by {format_points(adapter_gain)}", is_positive(adapter_gain))
    other_gains += run.estimate_step_gains("eer_pct")[1:]
    assert_says("WCCN make no clear difference to either measure", all(map(includes_zero, other_gains)))

    sherpa_errors = {c: run.estimate_across_chapters("sherpa-onnx", test_codec=c) for c in neural.UNSEEN_CODECS}
    neural_errors = {c: run.estimate_across_chapters("neural", test_codec=c) for c in neural.UNSEEN_CODECS}
    gains = {codec: sherpa_errors[codec] - neural_errors[codec] for codec in neural.UNSEEN_CODECS}
    assert_says("fewer errors on GSM and Opus", min(gains["gsm"].value, gains["opus_8k"].value) > 0)
    phrase = f"16 kbit/s: {format_pct(neural_errors['g726_16k'])} against {format_pct(sherpa_errors['g726_16k'])}"
    assert_says(f"more on G.726 at {phrase}", gains["g726_16k"].value < 0)
    assert_says("all these differences include zero", all(map(includes_zero, gains.values())))


def test_replication_findings_match_published_run(read_findings, run):
    assert_says = read_findings("13")
    assert_says(
        "the published run, which has three tests", set(run.verdicts) == {FOLDS, WITHIN_CHAPTER, ACROSS_CHAPTERS}
    )
    hold_count, fail_count, open_count, contradiction_count = run.count_claims()
    assert_says(f"{len(run.verdicts)} claims, {hold_count} hold in at least one test, {fail_count} fail in at least")
    assert_says(f"and {open_count} stay open")
    assert_says("No claim holds in one test and fails in another", contradiction_count == 0)
    assert_says(f"{run.verdicts.eq(HOLDS).all(axis=1).sum()} claims hold in all three tests")
    for phrase, claim_prefix in {
        "every codec lowers the ISR of every feature": "Every codec hurts every feature (identification)",
        "more than 512 mixtures gain no ISR over 256": "More than 512 mixtures gain nothing over 256 (identification)",
        "with the affine transform is the best compensation": "G.729: the best method is McCree + affine",
    }.items():
        assert_says(phrase, run.has_verdict(HOLDS, claim_prefix))
    is_best = run.has_verdict(HOLDS, "MFCC is the best single feature", [FOLDS, WITHIN_CHAPTER])
    assert_says("MFCC is the best single feature", is_best)

    affine = run.estimate_mfcc_gain("affine", FOLDS)
    mccree = run.estimate_mfcc_gain("mccree", FOLDS)
    assert_says("the affine transform helps MFCC more than McCree's method", is_positive(affine - mccree))
    assert_says(f"by {format_points(affine)} (95% interval {affine.low:.1f} to {affine.high:.1f})")
    assert_says(f"by {format_points(mccree)} ({mccree.low:.1f} to {mccree.high:.1f})")
    for claim_prefix in ("AMR 12.2: the vote beats MFCC", "G.723.1: McCree beats Affine (identification)"):
        assert_says("fail on speechocean762", run.has_verdict(FAILS, claim_prefix, [FOLDS]))
        assert_says("and hold in no test", run.never_holds(claim_prefix))
    unclear_counts = run.verdicts.eq("cannot tell").sum()
    assert_says(f"for {unclear_counts[ACROSS_CHAPTERS]} of the claims, against {unclear_counts[FOLDS]} on")


def test_puzzle_findings_match_published_run(read_findings, puzzle_changes, puzzle_matches):
    assert_says = read_findings("14")
    paper = puzzle_matches.iloc[0]
    candidates = puzzle_matches.iloc[1:]
    assert_says(f"the paper's ISR is {-paper.suspects.value:.1f} points below ours")
    assert_says(f"it is {format_points(paper.others)} above ours")
    matching_names = set(candidates.query("pattern == 'yes'").index)
    assert_says(
        f"{len(matching_names)} of the {len(candidates)} candidates give this pattern",
        matching_names == {"two-utterances", "one-utterance", "loud-enrolment"},
    )
    values = puzzle_changes.map(lambda change: change.value)
    distances = (values.iloc[1:] - values.iloc[0]).abs().mean(axis=1)
    assert_says("One utterance comes nearest", distances.idxmin() == "one-utterance")
    dtx_gaps = candidates.gap.filter(like="suppressed")
    assert_says("In none of its four variants", list(map(includes_zero, dtx_gaps)) == [True] * 4)
    gains = candidates.loc["pauses-kept", ["suspects", "others"]]
    assert_says(f"by {gains.suspects.value:.1f} and {format_points(gains.others)}", all(map(is_positive, gains)))


def check_advice(assert_says, run):
    errors = [format_pct(run.estimate_across_chapters(name)) for name in ("neural", "sherpa-onnx", "gmm-ubm")]
    assert_says("misidentifies {} of the tests, and the same extractor in sherpa-onnx {}".format(*errors[:2]))
    assert_says(f"with the affine transform misidentifies {errors[2]}")
    plain = run.estimate_extractor()
    transformed = run.estimate_extractor(enhancement="affine")
    assert_says(f"errors from {format_pct(plain)} to {format_pct(transformed)}", is_positive(transformed - plain))
    errors = [format_pct(run.estimate_mfcc("affine", corpus=name)) for name in (WITHIN_CHAPTER, ACROSS_CHAPTERS)]
    assert_says("{} of LibriSpeech's tests from the enrolment's chapter, and {} from other chapters".format(*errors))
    for enhancement, words in (("affine", "lowers the identification errors by"), ("mccree", "lowers them by")):
        gain = run.estimate_mfcc_gain(enhancement, FOLDS)
        assert_says(f"{words} {format_points(gain)}", is_positive(gain))
        gain = run.estimate_mfcc_gain(enhancement, ACROSS_CHAPTERS)
        assert_says("neither makes a clear difference", includes_zero(gain))

    for test_codec, words in (("g729", "lowers the errors on G.729 tests"), ("clean", "raises those on clean tests")):
        clean = run.estimate_mismatch("clean", test_codec)
        coded = run.estimate_mismatch("g729", test_codec)
        assert_says(f"{words} from {format_pct(clean)} to {format_pct(coded)}", not includes_zero(clean - coded))
    for measure in MEASURES:
        gains = run.estimate_ablation_cost("without-channels", measure), run.estimate_step_gains(measure)[1]
        assert_says("no clear gain in `robust` or in `neural`", all(map(includes_zero, gains)))

    errors = [format_pct(run.estimate_stress("unenhanced", test_codec=name)) for name in ("clean", "g729")]
    assert_says("{} of clean tests and {} through G.729".format(*errors))
    assert_says(f"{format_pct(run.estimate_stress('unenhanced', test_codec='300-3400Hz+g729'))} if a band")
    assert_says(f"{format_pct(run.estimate_stress('unenhanced', **BABBLE))} if babble")
    assert_says(f"accepts {run.get_far_pct('default'):.1f}% of impostor trials")
    assert_says(f"and {run.get_far_pct('across-sessions'):.1f}% across")

    isr_claims = run.claims.query("paper == 'thesis' and measure == 'isr_pct'")
    widths = (isr_claims.high - isr_claims.low).groupby(isr_claims.corpus).median()
    assert_says(f"{widths['speechocean762']:.1f} points of ISR wide with {run.count_speakers('thesis')} speakers")
    assert_says(f"{widths[FOLDS]:.1f} points with all {run.published.record['corpus']['speakers']}")


def test_discussion_matches_published_run(read_findings, run, only_enrolment_harm_matches):
    assert_says = read_findings("15")
    check_advice(assert_says, run)
    for phrase, claim_prefix in {
        "Every codec hurts": "Every codec hurts every feature (identification)",
        "a few hundred mixtures are enough": "More than 512 mixtures gain nothing over 256 (identification)",
        "G.729 gains most from both compensations together": "G.729: the best method is McCree + affine",
        "within one session MFCC is the best single feature": "MFCC is the best single feature",
    }.items():
        assert_says(phrase, run.has_verdict(HOLDS, claim_prefix, [FOLDS, WITHIN_CHAPTER]))
    cost = run.estimate_mfcc() - run.estimate_mfcc(test_codec="clean")
    reported = reported_results.load_results("thesis").where(feature="mfcc", enhancement="none")
    reported_cost = reported.estimate("isr_pct", test_codec="clean") - reported.estimate("isr_pct", test_codec=CODECS)
    assert_says("codecs cost less here than it reports", cost.high < reported_cost.value)
    assert_says(f"by {format_points(cost)} on our split of speechocean762, and by {format_points(reported_cost)}")
    for claim_prefix in ("AMR 12.2: the vote beats MFCC", "G.723.1: McCree beats Affine"):
        assert_says("holds in none of our tests", run.never_holds(claim_prefix))
    has_clear_gain = list(map(is_positive, run.estimate_step_gains("id_error_pct")))
    assert_says("the only one of that system's three steps with a clear gain", has_clear_gain == [True, False, False])
    assert_says("only by harming the enrolment speech", only_enrolment_harm_matches)


def check_mismatch_erratum(assert_says):
    table_1 = reported_results.load_results("mismatch").table.query(
        "enrol_codec == 'clean' or enrol_codec == test_codec"
    )
    isr_pct = table_1.set_index(["enrol_codec", "test_codec"]).isr_pct
    assert_says(f"matched AMR 12.2, at {isr_pct.min():.2f}%", isr_pct.idxmin() == ("amr_12k2", "amr_12k2"))
    assert_says("differ by less than 3 points")  # the paper's words
    assert_says(f"a difference of {isr_pct['clean', 'evs_8k'] - isr_pct['evs_8k', 'evs_8k']:.2f} points")
    assert_says(f"baseline of {isr_pct['clean', 'clean']:.0f}%")
    assert_says(f"lies {isr_pct['clean', 'clean'] - isr_pct['clean', 'g711u']:.0f} points above")


def test_appendix_findings_match_published_run(read_findings, run):
    assert_says = read_findings("99")
    check_mismatch_erratum(assert_says)
    separate_eer = run.estimate("thesis", "eer_pct", variant="scaled-separately")
    joint_eer = run.estimate("thesis", "eer_pct", variant="default", feature="sum")
    reported_eer = reported_results.load_results("thesis").estimate("eer_pct", feature="sum")
    assert_says(f"EER of {format_pct(separate_eer)}, against {format_pct(joint_eer)} when scaled together")
    assert_says(f"The thesis reports {format_pct(reported_eer)}", reported_eer.value < separate_eer.low)

    choices = run.published.table("sensitivity").Choice.tolist()
    rows = run.results.where(study="thesis", variant=choices)
    isr_pct = rows.means("isr_pct", "variant", "feature")
    changes = (isr_pct - isr_pct.loc["baseline"]).stack()
    largest_change = changes.abs().max()
    assert_says(f"a loss of {largest_change:.1f} points", changes["mel-300-3400Hz", "mfcc"] == -largest_change)
    assert_says(f"by at most {changes.loc[['ubm-seed+1', 'ubm-seed+2']].abs().max():.1f} points")

    def estimate_gain(choice, enhancement):
        coded = rows.where(variant=choice, feature="mfcc", test_codec=CODECS)
        return coded.estimate("isr_pct", enhancement=enhancement) - coded.estimate("isr_pct", enhancement="none")

    gains = pd.DataFrame({name: [estimate_gain(c, name) for c in choices] for name in enhance.METHODS[1:]}, choices)
    assert_says("helps MFCC under every choice", all(map(is_positive, gains.affine)))
    best_methods = gains.map(lambda gain: gain.value).idxmax(axis=1)
    assert_says("the largest gain of the three methods under each", set(best_methods) == {"affine"})
    loss = gains.mccree["plain-mccree"] * -1
    assert_says(f"lowers the ISR of MFCC by {format_points(loss)}", is_positive(loss))
    within = run.estimate("thesis", "isr_pct", variant="within-session")
    across = run.estimate("thesis", "isr_pct", variant="across-sessions")
    assert_says(f"from {format_pct(within)} to {format_pct(across)}", (within - across).low > largest_change)
