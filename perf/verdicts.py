"""Simulate the coverage of the intervals and the rate of wrong verdicts (docs/method.md)."""

import pandas as pd

from spklib.analysis import simulation
from spklib.analysis.simulation import Study
from spklib.display import show

STUDIES = {
    "90 speakers, one contrast": Study(baseline_count=1),
    "90 speakers, 27 contrasts": Study(baseline_count=27),
    "3 folds of 48, 3 contrasts": Study(48, fold_count=3),
    "12 speakers, 3 contrasts": Study(12, noise_std=0.8),
    "90 speakers, hardly any errors, 9 contrasts": Study(baseline_count=9, noise_std=0.35),
}
SINGLE_INTERVAL_STUDIES = {
    "90 speakers": Study(baseline_count=1),
    "3 folds of 48": Study(48, fold_count=3, baseline_count=1),
    "12 speakers": Study(12, baseline_count=1, noise_std=0.8),
    "90 speakers, hardly any errors": Study(baseline_count=1, noise_std=0.35),
    "12 speakers, hardly any errors": Study(12, baseline_count=1, noise_std=0.45),
    "90 speakers, one trial, hardly any errors": Study(tests_per_speaker=2, baseline_count=1, noise_std=0.35),
}
REPEAT_COUNTS = {"isr_pct": 1000, "eer_pct": 300}


def print_table(simulate, studies):
    """Print the result of `simulate` for each measure and each of `studies`, as a Markdown table."""
    rows = {
        (measure, name): simulate(study, measure, repeats=repeat_count)
        for measure, repeat_count in REPEAT_COUNTS.items()
        for name, study in studies.items()
    }
    print(show.format_markdown(pd.DataFrame(rows).T.rename_axis(["Measure", "Study"])), end="\n\n", flush=True)


def main():
    print_table(simulation.measure_coverage, SINGLE_INTERVAL_STUDIES)
    print_table(simulation.measure_verdict_errors, STUDIES)


if __name__ == "__main__":
    main()
