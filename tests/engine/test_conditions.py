"""Means are compared only if they average over the same conditions."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spklib import InputError, compare
from spklib.engine import estimates, labels
from spklib.engine.results import Results

CODECS = ["g723_1", "g729", "amr_12k2"]


@pytest.fixture(scope="module")
def results(published):
    return published.results


@pytest.fixture(scope="module")
def mfcc(results):
    return results.where(study="thesis", variant="default", feature="mfcc")


def estimate_isr(results, enhancement, **filters):
    return results.estimate("isr_pct", enhancement=enhancement, **filters)


UNLIKE_COMPARISONS = {
    "difference": lambda rows: estimate_isr(rows, "mccree") - estimate_isr(rows, "none"),
    "ratio of errors": lambda rows: (100 - estimate_isr(rows, "mccree")) / (100 - estimate_isr(rows, "none")),
    "codec on one side": lambda rows: estimate_isr(rows, "mccree", test_codec=CODECS) - estimate_isr(rows, "none"),
    "mean of means": lambda rows: (
        estimates.mean([estimate_isr(rows, "mccree"), estimate_isr(rows, "affine")]) - estimate_isr(rows, "none")
    ),
    "means": lambda rows: rows.means("isr_pct", "enhancement", "feature"),
    "best": lambda rows: rows.best("isr_pct", "enhancement"),
    "compare.tabulate_estimates": lambda rows: compare.tabulate_estimates(rows, "isr_pct", "enhancement", "feature"),
}


@pytest.mark.parametrize("name", UNLIKE_COMPARISONS)
@pytest.mark.parametrize("filters", [{}, {"test_codec": ["clean", *CODECS]}], ids=["unfiltered", "filtered"])
def test_comparison_rejects_clean_rows_on_one_side(mfcc, name, filters):
    if filters and name == "codec on one side":
        filters = {"trial": 1}  # two explicit lists of codecs are a legitimate contrast
    with pytest.raises(InputError, match="different values of test_codec"):
        UNLIKE_COMPARISONS[name](mfcc.where(**filters))


def test_gain_on_coded_speech_equals_the_difference_of_row_means(mfcc):
    coded = mfcc.where(test_codec=CODECS)
    expected = coded.table.groupby("enhancement").isr_pct.mean()
    gain = estimate_isr(coded, "mccree") - estimate_isr(coded, "none")
    assert gain.value == pytest.approx(expected["mccree"] - expected["none"])
    assert coded.best("isr_pct", "enhancement") == {"enhancement": expected.idxmax()}


def test_clean_against_coded_needs_the_enhancement(mfcc):
    clean = mfcc.estimate("isr_pct", test_codec="clean")
    assert (clean - estimate_isr(mfcc, "none", test_codec=CODECS)).low > 0
    assert (clean - estimate_isr(mfcc, "mccree")).low > 0
    with pytest.raises(InputError, match="different values of enhancement"):
        clean - mfcc.estimate("isr_pct", test_codec="g729")


def test_systems_with_different_model_labels_are_comparable(results, mfcc):
    neural = results.estimate("isr_pct", study="robust", system="neural")
    assert (neural - estimate_isr(mfcc, "none")).low > 0


def test_system_with_one_enhancement_for_each_codec_is_comparable(results):
    stress = results.where(study="stress", rate_hz=8000)
    enhanced = stress.estimate("isr_pct", variant="thesis-best")
    unenhanced = stress.estimate("isr_pct", variant="unenhanced")
    assert (enhanced - unenhanced).value == pytest.approx(enhanced.value - unenhanced.value)


def test_tabulate_approaches_rejects_noise_under_one_codec(results):
    robust = results.where(study="stress", rate_hz=8000, system="robust", loss_pct=0)
    with pytest.raises(InputError, match="different values of noise"):
        compare.tabulate_approaches(robust, "isr_pct")
    assert "amr_12k2" in compare.tabulate_approaches(robust.where(noise="none"), "isr_pct").index


codec_sets = st.sets(st.sampled_from(["clean", *CODECS]), min_size=1)


@given(codec_sets, codec_sets)
def test_difference_exists_only_on_equal_sets_of_codecs(cep_codecs, mfcc_codecs):
    """The ISR depends only on the codec, so any difference but 0 between the features is wrong."""
    rows = [
        labels.DEFAULTS | {"feature": feature, "test_codec": codec, "status": "ok", "isr_pct": len(codec)}
        for feature, codecs in (("cep", cep_codecs), ("mfcc", mfcc_codecs))
        for codec in codecs
    ]
    results = Results(pd.DataFrame(rows))
    first = results.estimate("isr_pct", feature="cep")
    second = results.estimate("isr_pct", feature="mfcc")
    if cep_codecs == mfcc_codecs:
        assert (first - second).value == pytest.approx(0)
    else:
        with pytest.raises(InputError, match="test_codec"):
            first - second
