"""The written findings of notebook 16 against its published tables."""

import pandas as pd

from tests.published_text import WrittenFindings

DURATIONS = ["0.5 s", "1 s", "2 s", "Whole"]


def test_findings_follow_from_the_published_tables(project):
    eers = pd.read_csv(project / "report/tables/embedding_eers.csv", index_col=0)[DURATIONS]
    steps = pd.read_csv(project / "report/tables/embedding_steps.csv", index_col=0)
    whole = eers["Whole"]
    shortest = eers["0.5 s"]

    def get_signs(step):
        """Return a character for each duration: - if the step lowers the EER, + if it raises it, and ? if unclear."""
        signs = ""
        for duration in DURATIONS:
            if steps.loc[step, f"{duration}_high"] < 0:
                signs += "-"
            else:
                signs += "+" if steps.loc[step, f"{duration}_low"] > 0 else "?"
        return signs

    findings = WrittenFindings("16")
    findings.assert_says(f"an EER of {whole['GMM-UBM']:.1f}% and the supervector {whole['Supervector, cosine']:.1f}%")
    findings.assert_says("the supervector is worse at every duration", get_signs("GMM-UBM to supervector") == "++++")
    findings.assert_says(
        f"has {whole['i-vector, cosine']:.1f}%, which cannot be told from the supervector",
        get_signs("Supervector to i-vector")[-1] == "?",
    )
    findings.assert_says(f"LDA takes {-steps.Whole['Cosine to LDA']:.1f} points off")
    findings.assert_says(f"PLDA another {-steps.Whole['LDA to PLDA']:.1f}, which leaves {whole['i-vector, PLDA']:.1f}%")
    findings.assert_says(
        "Both steps help at every duration", get_signs("Cosine to LDA") == get_signs("LDA to PLDA") == "----"
    )
    findings.assert_says(
        "with PLDA beats the GMM-UBM from 2 s on, and below that the two cannot be told apart",
        get_signs("GMM-UBM to i-vector with PLDA") == "??--",
    )
    findings.assert_says(
        f"raises the EER of whole utterances by {steps.Whole['Adding AS-norm']:.1f} points",
        get_signs("Adding AS-norm")[-1] == "+",
    )
    findings.assert_says("lowers it at no duration", steps.loc["Adding AS-norm", DURATIONS].min() > 0)
    findings.assert_says(f"the lowest EER on whole utterances, {whole['neural']:.1f}%", whole.idxmin() == "neural")
    findings.assert_says("and beats the GMM-UBM from 2 s on", get_signs("GMM-UBM to neural")[2:] == "--")
    findings.assert_says(
        "at no duration is its lead over the i-vector with PLDA clear of zero",
        "-" not in get_signs("i-vector with PLDA to neural"),
    )
    findings.assert_says(f"at 0.5 s it is the worst system: {shortest['neural']:.1f}%", shortest.idxmax() == "neural")
    findings.assert_says(
        f"against {shortest['GMM-UBM']:.1f}% for the GMM-UBM and {shortest['i-vector, PLDA']:.1f}% for the i-vector"
    )
    findings.assert_says(
        "Every system on whole utterances has a lower EER than any system on 1 s", whole.max() < eers["1 s"].min()
    )
    findings.assert_all_numbers_checked()
