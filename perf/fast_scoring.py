"""Measure the error of fast scoring against exact scoring, at every model size: fast_scoring.py CORPUS."""

import sys

import numpy as np
from reporting import print_header, print_row

from spklib import Channel, gmm
from spklib.studies import Setup, builtin_systems, settings

TRIAL_NUMBER = 10
TEST_STRIDE = 9  # Exact scoring is slow, so it gets every ninth test.


def compute_score_errors(setup, **system_options):
    """Return the absolute error of each fast score on G.729 tests, shape (test_count, speaker_count)."""
    system = builtin_systems.build_gmm_ubm(setup.settings, **system_options).fit(setup.background)
    trials = setup.build_protocol([TRIAL_NUMBER])[TRIAL_NUMBER]
    models = system.adapt_models(system.enrol(trials.enrolment))
    tests = [frames for speech in trials.tests for frames in system.extract_frames(speech.transmit(Channel("g729")))]
    tests = tests[::TEST_STRIDE]
    return np.abs(gmm.score(models.ubm, models, tests) - gmm.score(models.ubm, models, tests, top=None))


def print_table(setup):
    print_header("Mixtures", "Means: mean", "Means: largest", "All: mean", "All: largest", text_columns=())
    for mixture_count in setup.settings.sweep_mixtures:
        cells = []
        for adaptation in gmm.ADAPTATIONS:
            errors = [
                compute_score_errors(setup, feature=feature, mixtures=mixture_count, adaptation=adaptation)
                for feature in ("cep", "mfcc")
            ]
            cells += [f"{np.mean(errors):.4f}", f"{np.max(errors):.4f}"]
        print_row(mixture_count, *cells)


if __name__ == "__main__":
    print_table(Setup(settings.parse_settings({"corpus": sys.argv[1]})))
