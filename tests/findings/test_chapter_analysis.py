"""The analysis functions that notebooks 09, 13 and 14 define."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from spklib.engine.estimates import Estimate
from tests.published_text import load_definitions


@pytest.fixture(scope="module")
def mismatch_claims(published):
    """Return the claims on the published ISRs, with the quality of one built-in codec and of one custom codec."""
    results = published.read_results("mismatch").where(study="mismatch")
    quality = pd.DataFrame(Estimate(1.0), ["g729", "custom"], ["stoi", "distortion_db", "isr_pct"])
    return load_definitions("09").evaluate_claims(results, quality)


def test_evaluate_claims_reproduces_published_isr_contrasts(mismatch_claims, published):
    actual = mismatch_claims.query("measure == 'isr_pct'")
    expected = published.table("claims").query("paper == 'mismatch' and measure == 'isr_pct'")
    text_columns = ["claim", "kind", "contrast", "verdict"]
    assert actual[text_columns].to_numpy().tolist() == expected[text_columns].to_numpy().tolist()
    assert_allclose(actual[["printed", "estimate"]], expected[["printed", "estimate"]], atol=1e-3)


def test_evaluate_claims_excludes_custom_codec(mismatch_claims):
    assert mismatch_claims.contrast.iloc[-1].endswith("(codecs: 1)")


@pytest.mark.parametrize(
    ("corpus_verdicts", "expected"),
    [
        (["holds", "holds"], "holds on all"),
        (["holds", "cannot tell"], "holds on some, fails on none"),
        (["holds", "does not hold"], "depends on the corpus"),
        (["cannot tell", "not tested"], "open"),
        (["does not hold", "cannot tell"], "fails on some, holds on none"),
        (["does not hold", "does not hold"], "fails on all"),
    ],
)
def test_combine_verdicts_returns_overall_verdict(corpus_verdicts, expected):
    assert load_definitions("13").combine_verdicts(corpus_verdicts) == expected


def test_match_pattern_requires_large_loss_of_suspect_conditions_only():
    notebook = load_definitions("14")
    # Each row's change with G.729 or AMR enrolment, and with any other.
    group_changes = {notebook.PAPER_LABEL: (-24, -2), "large": (-15, 0), "small": (-3, 0), "uniform": (-24, -24)}
    rows = [
        [Estimate(other if enrol_codec in ("clean", "g711u") else suspect) for enrol_codec, _ in notebook.CONDITIONS]
        for suspect, other in group_changes.values()
    ]
    changes = pd.DataFrame(rows, list(group_changes), pd.Index(notebook.CONDITIONS, tupleize_cols=False))
    assert notebook.match_pattern(changes).pattern.tolist() == ["yes", "yes", "no", "no"]
