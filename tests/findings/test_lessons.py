"""The written findings of notebooks 01 to 08 and 20 are true of the published run."""

import pandas as pd
import pytest

from spklib import fusion
from spklib.analysis import reported_results, thesis_claims, thesis_tables
from tests.published_text import WrittenFindings

CODECS = ["g723_1", "g729", "amr_12k2"]
LP_FEATURES = ["cep", "acw", "pst"]


@pytest.fixture(scope="module")
def thesis(published):
    return published.read_results("thesis").where(study="thesis", variant="default")


@pytest.fixture
def read_findings(published):
    """Return a reader of a notebook's findings, which checks that they name the published run and its corpus."""

    def read(notebook_number):
        findings = WrittenFindings(notebook_number)
        findings.assert_says("the published run")
        findings.assert_says(published.record["corpus"]["name"], not published.record["corpus"]["synthetic"])
        return findings

    return read


def check_speaker_count(findings, published):
    findings.assert_says(f"on {len(published.record['speakers']['thesis']['enrolled'])} enrolled speakers")


def is_significant(difference):
    return difference.low > 0 or difference.high < 0


def estimate_mfcc(thesis, measure, enhancement):
    """Return the measure of MFCC with this enhancement, by codec."""
    return {
        codec: thesis.estimate(measure, feature="mfcc", test_codec=codec, enhancement=enhancement) for codec in CODECS
    }


def subtract_by_codec(first, second):
    return {codec: first[codec] - second[codec] for codec in CODECS}


def list_mfcc_differences(thesis, measure):
    """Return the measure of MFCC minus that of each LP feature, on coded speech."""
    coded = thesis.where(test_codec=CODECS)
    return [coded.estimate(measure, feature="mfcc") - coded.estimate(measure, feature=name) for name in LP_FEATURES]


def test_codec_findings(read_findings, published):
    findings = read_findings("01")
    table = published.table("codec_facts").set_index("Codec")
    ratios = 128 / table["Nominal kbit/s"]
    findings.assert_says(
        f"G.723.1 compresses it {ratios.g723_1:.0f} times, G.729 {ratios.g729:.0f} times "
        f"and AMR 12.2 {ratios.amr_12k2:.0f} times"
    )
    findings.assert_says(f"by {table['Delay (ms)'].min():.1f} to {table['Delay (ms)'].max():.1f} ms")
    findings.assert_all_numbers_checked()


def test_feature_findings(read_findings, published):
    findings = read_findings("02")
    table = published.table("displacement").set_index("Codec")
    bit_rates = published.table("codec_facts").set_index("Codec")["Nominal kbit/s"]
    findings.assert_says(f"by {table.min(axis=None):.2f} to {table.max(axis=None):.2f} of its standard deviation")
    findings.assert_says("With every codec, MFCC moves least", set(table.idxmin(axis=1)) == {"mfcc"})
    findings.assert_says("and ACW most", set(table.idxmax(axis=1)) == {"acw"})
    findings.assert_says("AMR 12.2, which has the highest bit rate", bit_rates.idxmax() == "amr_12k2")
    findings.assert_says("moves every feature least", set(table.idxmin()) == {"amr_12k2"})
    findings.assert_says("CEP and PST move equally", (table.cep - table.pst).abs().max() < 1e-4)
    findings.assert_all_numbers_checked()


def test_ubm_findings_have_no_measured_number(read_findings):
    read_findings("03").assert_all_numbers_checked()  # the notebook asserts its statements itself


def test_enhancement_findings(read_findings, published):
    findings = read_findings("04")
    errors = published.table("error_left").set_index("enhancement")
    means = errors.mean(axis=1)
    findings.assert_says("through G.723.1", "after G.723.1" in (published.path / "tables/error_left.md").read_text())
    findings.assert_says("Most of the codec's distortion remains", (errors > errors.loc["none"] / 2).all(axis=None))
    findings.assert_says(
        f"{means['none']:.1f}% of the clean variance without compensation, {means['mccree']:.1f}% after McCree's "
        f"method, {means['affine']:.1f}% after the affine transform and {means['mccree+affine']:.1f}% after both"
    )
    is_lowered = errors < errors.loc["none"]
    findings.assert_says("The affine transform lowers the error of every feature", is_lowered.loc["affine"].all())
    findings.assert_says("McCree's method lowers that of the LP features", is_lowered.loc["mccree", LP_FEATURES].all())
    findings.assert_says(
        f"raises MFCC's from {errors.mfcc['none']:.1f}% to {errors.mfcc['mccree']:.1f}%", not is_lowered.mfcc["mccree"]
    )
    findings.assert_all_numbers_checked()


def test_identification_findings(read_findings, published, thesis):
    findings = read_findings("05")
    check_speaker_count(findings, published)
    clean = thesis.estimate("isr_pct", feature="mfcc", test_codec="clean")
    coded = estimate_mfcc(thesis, "isr_pct", "none")
    affine = estimate_mfcc(thesis, "isr_pct", "affine")
    findings.assert_says(f"in {clean.value:.1f}% of the clean tests")

    losses = {codec: clean - coded[codec] for codec in CODECS}
    findings.assert_says(
        f"Every codec lowers the ISR significantly: G.729 by {losses['g729'].value:.1f} points, "
        f"G.723.1 by {losses['g723_1'].value:.1f} and AMR 12.2 by {losses['amr_12k2'].value:.1f}",
        all(loss.low > 0 for loss in losses.values()),
    )
    findings.assert_says(
        "MFCC is significantly better than each of the LP features",
        all(difference.low > 0 for difference in list_mfcc_differences(thesis, "isr_pct")),
    )

    gains = subtract_by_codec(affine, coded)
    findings.assert_says(
        f"a significant gain on every codec, of {gains['g729'].value:.1f} points on G.729, "
        f"{gains['g723_1'].value:.1f} on G.723.1 and {gains['amr_12k2'].value:.1f} on AMR 12.2",
        all(gain.low > 0 for gain in gains.values()),
    )
    findings.assert_says("on none does it restore", all((clean - isr).low > 0 for isr in affine.values()))

    gains = subtract_by_codec(estimate_mfcc(thesis, "isr_pct", "mccree"), coded)
    findings.assert_says(
        f"a significant gain only on G.729, of {gains['g729'].value:.1f} points",
        [codec for codec in CODECS if gains[codec].low > 0] == ["g729"],
    )
    gains = subtract_by_codec(estimate_mfcc(thesis, "isr_pct", "mccree+affine"), affine)
    findings.assert_says("gains nothing significant on any codec", all(gain.low <= 0 for gain in gains.values()))
    findings.assert_says(f"on G.723.1 it loses {-gains['g723_1'].value:.1f} points", gains["g723_1"].high < 0)
    findings.assert_all_numbers_checked()


def test_verification_findings(read_findings, published, thesis):
    findings = read_findings("06")
    check_speaker_count(findings, published)
    clean_rows = thesis.where(feature="mfcc", test_codec="clean")
    clean = clean_rows.estimate("eer_pct")
    coded = estimate_mfcc(thesis, "eer_pct", "none")
    findings.assert_says(f"the EER is {clean.value:.1f}% on clean speech")
    findings.assert_says(
        f"Every codec raises it significantly: G.729 to {coded['g729'].value:.1f}%, "
        f"G.723.1 to {coded['g723_1'].value:.1f}% and AMR 12.2 to {coded['amr_12k2'].value:.1f}%",
        all((eer - clean).low > 0 for eer in coded.values()),
    )
    findings.assert_says(
        "MFCC is significantly better than each of the LP features",
        all(difference.high < 0 for difference in list_mfcc_differences(thesis, "eer_pct")),
    )

    affine = estimate_mfcc(thesis, "eer_pct", "affine")
    gains = subtract_by_codec(coded, affine)
    findings.assert_says(
        f"to {affine['g729'].value:.1f}% on G.729 and to {affine['amr_12k2'].value:.1f}% on AMR 12.2, "
        "both significantly",
        min(gains["g729"].low, gains["amr_12k2"].low) > 0,
    )
    findings.assert_says("Its gain on G.723.1 is not significant", gains["g723_1"].low <= 0 < gains["g723_1"].value)
    gains = subtract_by_codec(coded, estimate_mfcc(thesis, "eer_pct", "mccree"))
    findings.assert_says("has no significant effect on any codec", not any(map(is_significant, gains.values())))

    costs = clean_rows.table[["cllr", "min_cllr"]].mean()
    findings.assert_says("badly calibrated", costs.cllr > 2 * costs.min_cllr)
    findings.assert_says(f"is {costs.cllr:.2f} bits, where ideal calibration would give {costs.min_cllr:.2f}")
    findings.assert_all_numbers_checked()


def test_fusion_findings(read_findings, published, thesis):
    findings = read_findings("07")
    check_speaker_count(findings, published)
    mfcc_isr = thesis.estimate("isr_pct", feature="mfcc")
    mfcc_eer = thesis.estimate("eer_pct", feature="mfcc")
    losses = {
        (feature_set, rule): mfcc_isr - thesis.estimate("isr_pct", fused=feature_set, feature=rule)
        for feature_set in fusion.FEATURE_SETS
        for rule in fusion.DECISION_RULES
    }
    eer_changes = [thesis.estimate("eer_pct", feature=rule) - mfcc_eer for rule in fusion.SCORE_RULES]
    findings.assert_says("No fusion beats MFCC", all(loss.value > 0 for loss in [*losses.values(), *eer_changes]))
    best_features = {thesis.where(fused="").best(measure, "feature")["feature"] for measure in ("isr_pct", "eer_pct")}
    findings.assert_says("MFCC, the best single feature", best_features == {"mfcc"})
    findings.assert_says(
        f"lowers the ISR by {losses['CAPM', 'vote'].value:.1f} points and their Borda count by "
        f"{losses['CAPM', 'borda'].value:.1f}, both significantly",
        min(losses["CAPM", "vote"].low, losses["CAPM", "borda"].low) > 0,
    )
    best_fusion = min(losses, key=lambda key: losses[key].value)
    findings.assert_says("The best set is CEP with MFCC under Borda", best_fusion == ("CM", "borda"))
    findings.assert_says("it does not differ significantly from MFCC alone", not is_significant(losses[best_fusion]))
    findings.assert_says("changes the EER significantly", not any(map(is_significant, eer_changes)))

    correlations = published.table("error_correlation").set_index("feature")
    among_lp = [correlations.cep["acw"], correlations.cep["pst"], correlations.acw["pst"]]
    with_mfcc = correlations.mfcc[LP_FEATURES]
    findings.assert_says(
        f"On G.723.1 their errors correlate with each other at {min(among_lp):.2f} to {max(among_lp):.2f}, "
        f"and with MFCC's at only {with_mfcc.min():.2f} to {with_mfcc.max():.2f}",
        "on G.723.1" in (published.path / "tables/error_correlation.md").read_text(),
    )
    findings.assert_all_numbers_checked()


def test_statistics_findings(read_findings, published, thesis):
    findings = read_findings("08")
    anovas = published.table("anova")
    findings.assert_says(
        "both matter in every analysis ($p < 0.001$)", anovas[["feature_p", "enhancement_p"]].max(axis=None) < 0.001
    )
    findings.assert_says(f"interact in {(anovas.interaction_p < 0.05).sum()} of the {len(anovas)}")
    best_features = {
        thesis_tables.select_main_rows(thesis, measure).where(test_codec=codec).best(measure, "feature")["feature"]
        for measure in ("isr_pct", "eer_pct")
        for codec in CODECS
    }
    findings.assert_says("MFCC has the best mean for every codec and both tasks", best_features == {"mfcc"})

    reported_p_value = reported_results.load_results("thesis").table[["isr_p_value", "eer_p_value"]].max()
    findings.assert_says(f"its largest $p$-value is {reported_p_value.max():.2f}", reported_p_value.max() < 0.05)
    deficits = {}
    welch_rejections = set()
    for name, measure, sign in (("table_4_6", "isr_pct", 1), ("table_4_7", "eer_pct", -1)):
        p_values = pd.read_csv(published.path / f"tables/{name}.csv", index_col="test_codec").p_value
        welch_rejections |= {(measure, codec) for codec in CODECS if p_values[codec] < 0.05}
        clean = thesis.estimate(measure, **thesis_tables.find_best_condition(thesis, measure, "clean"))
        for codec in CODECS:
            best = thesis.estimate(measure, **thesis_tables.find_best_condition(thesis, measure, codec))
            deficits[measure, codec] = sign * (clean - best)
    bootstrap_rejections = {key for key, deficit in deficits.items() if deficit.low > 0}
    findings.assert_says(
        f"Welch's test agrees in {len(welch_rejections)} of the {len(deficits)} comparisons, "
        f"and the bootstrap over speakers in only {len(bootstrap_rejections)}"
    )
    findings.assert_says(
        "They disagree on identification through AMR 12.2, where the best approach is "
        f"{deficits['isr_pct', 'amr_12k2'].value:.1f} points behind",
        welch_rejections ^ bootstrap_rejections == {("isr_pct", "amr_12k2")},
    )

    claims = thesis_claims.evaluate_claims(thesis, published.read_results("sweep").where(study="sweep"))
    counts = claims.verdict.value_counts()
    findings.assert_says(
        f"Of the thesis's {len(claims)} claims, {counts['holds']} hold, {counts['does not hold']} do not hold, "
        f"and for {counts['cannot tell']} these speakers cannot tell"
    )
    findings.assert_all_numbers_checked()


def test_extending_findings(read_findings, published):
    findings = read_findings("20")
    gains = published.table("own_gains").set_index("Approach")
    losses = -gains.g723_1
    findings.assert_says("None of these ideas beats plain MFCC", (losses > 0).all())
    findings.assert_says(
        f"LFCC raises the EER by {losses['lfcc']:.1f} points and the mean MFCC by {losses['pooled']:.1f}, "
        "and both paired 95% intervals exclude zero",
        (gains.g723_1_high[["lfcc", "pooled"]] < 0).all(),
    )
    findings.assert_says(f"changes the EER by only {losses['mfcc, denoised']:.1f} points")
    seed_losses = -published.table("own_seeds").lfcc
    findings.assert_says(f"between {seed_losses.min():.1f} and {seed_losses.max():.1f} points")
    findings.assert_all_numbers_checked()
