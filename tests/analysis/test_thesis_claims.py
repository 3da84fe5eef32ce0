"""Test the contrasts of the thesis's claims."""

import numpy as np
import pytest

from spklib.analysis import reported_results, thesis_claims


def test_evaluate_claims_reproduces_contrasts_of_reported_tables():
    reported = reported_results.load_results("thesis")
    contrasts = thesis_claims.evaluate_claims(reported, reported).set_index("claim").printed

    # The thesis's table 4.3 contradicts this claim (erratum 7).
    mccree_isr_pct = [70.4, 67.6, 71.2, 83.0, 75.3, 77.3]
    affine_isr_pct = [77.7, 74.2, 77.7, 86.3, 83.4, 84.3]
    expected = np.mean(mccree_isr_pct) - np.mean(affine_isr_pct)
    assert contrasts["G.723.1: McCree beats Affine (identification)"] == pytest.approx(expected)
    assert contrasts["Clean speech beats the thesis's best remedy (verification)"] == pytest.approx(3.13 - 2.77)


def test_evaluate_claims_names_missing_conditions_of_partial_run(start):
    run = start(features="cep,mfcc", sweep_mixtures="2")
    results = run.study("thesis")
    claims = thesis_claims.evaluate_claims(results, run.study("sweep")).set_index("claim")

    tested_claim = claims.loc["G.729: McCree beats Affine (identification)"]
    means = results.where(test_codec="g729").means("isr_pct", "enhancement", "feature").mean(axis=1)  # figure 4.7
    assert tested_claim.estimate == pytest.approx(means["mccree"] - means["affine"])
    assert tested_claim.lacking == "ACW and PST"

    untested_claim = claims.loc["G.723.1: McCree beats Affine (identification)"]
    assert untested_claim.verdict == "not tested"
    assert untested_claim.lacking == "G.723.1"
