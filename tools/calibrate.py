"""Calibrate the two pretrained systems, and print their errors on each corpus when the calibration leaves it out."""

import argparse
import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import train_background

from spklib import Gallery, InputError, audio, corpus
from spklib._utils import parallel
from spklib.channels import CLEAN
from spklib.corpus import readers
from spklib.display import show
from spklib.gallery import pretrained, storage
from spklib.gallery.calibration import compute_error_rates, find_errors, fit_calibration
from spklib.studies import neural
from spklib.studies.setup import exclude_speakers

ENROLMENT_DURATION_S = 20
TEST_COUNT = 5
PRIOR_MARGINS = {"neural": 0.4, "robust": 0.75}  # In units of the temperature.


def score_speakers(system, speakers, channels):
    """Return the raw scores, shape (call_count, speaker_count), and each call's speaker index."""
    gallery = Gallery(system)
    calls = []
    for speaker_index, speaker in enumerate(speakers):
        signals = [recording.load() for recording in speaker.recordings]
        ends = np.cumsum([len(samples) for samples in signals])
        enrolment_count = np.searchsorted(ends, ENROLMENT_DURATION_S * audio.RATE) + 1
        gallery.enrol(speaker.name, signals[:enrolment_count])
        tests = signals[enrolment_count:][:TEST_COUNT]
        calls += [(speaker_index, samples, channel) for samples in tests for channel in channels]

    def score_call(speaker_index, samples, channel):
        try:
            scores = gallery.identify(channel(samples).audio, -math.inf).scores
        except InputError:  # No speech was found.
            return None
        return [scores[name] for name in gallery.names], speaker_index

    rows = list(filter(None, parallel.run_tasks(score_call, calls, system.name)))
    print(f"{system.name}: {len(speakers)} speakers, {len(calls)} calls, {len(calls) - len(rows)} of them refused")
    scores, speaker_indices = zip(*rows)
    return np.array(scores), np.array(speaker_indices)


def average_error_rates(speaker_count, calibration, scores, speaker_indices):
    """Return the mean error rates of 100 random galleries of `speaker_count`. All other speakers are out of set."""
    rng = np.random.default_rng(0)
    error_rates = []
    for _ in range(100):
        columns = rng.permutation(scores.shape[1])[:speaker_count]
        new_indices = np.full(scores.shape[1], speaker_count)
        new_indices[columns] = range(len(columns))
        errors = find_errors(calibration, scores[:, columns], new_indices[speaker_indices])
        error_rates.append(compute_error_rates(errors))
    return pd.DataFrame(error_rates).mean()


def score_corpora(system_name, arguments):
    """Return two dicts by corpus: the scores to fit a calibration on, and those of speakers unseen in training."""
    speechocean = corpus.find_corpus(arguments.speechocean762)
    librispeech = corpus.find_corpus(arguments.librispeech)
    seen_speakers = train_background.select_speakers(speechocean, librispeech)
    babble_speakers = exclude_speakers(readers.select_subset(librispeech, "dev"), seen_speakers["LibriSpeech"])
    channels = [CLEAN, *neural.build_seen_channels(babble_speakers)]
    unseen_speakers = {
        "speechocean762": corpus.build_thesis_split(speechocean).enrolled[::3],
        "LibriSpeech": readers.select_two_chapter_clips(readers.select_subset(librispeech, "test"))[::2],
    } | {other.name: other.speakers for other in map(corpus.find, arguments.others)}
    system = Gallery(system_name).system
    training_sets = {
        name: score_speakers(system, train_background.split_speakers(speakers)[1], channels)
        for name, speakers in seen_speakers.items()
    }
    test_sets = {name: score_speakers(system, speakers, channels) for name, speakers in unseen_speakers.items()}
    return training_sets, test_sets


def fit_with_margin(system_name, datasets):
    """Fit a calibration and raise its prior cohort level, since a single speaker may be unlike all `datasets`."""
    calibration = fit_calibration(datasets)
    margin = PRIOR_MARGINS[system_name] * calibration.temperature
    return replace(calibration, prior_cohort_level=calibration.prior_cohort_level + margin)


def tabulate_errors(system_name, training_sets, test_sets):
    """Return the error rates on each of `test_sets`, with a calibration on the `training_sets` of other corpora."""
    rows = {}
    for name, test_set in test_sets.items():
        datasets = [dataset for training_name, dataset in training_sets.items() if training_name != name]
        calibration = fit_with_margin(system_name, datasets)
        rates_of_ten = average_error_rates(10, calibration, *test_set)
        rates_of_one = average_error_rates(1, calibration, *test_set)
        rows[name] = rates_of_ten.to_dict() | rates_of_one.iloc[:2].add_prefix("alone: ").to_dict()
    return pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speechocean762")
    parser.add_argument("librispeech", help="with its dev and test sets")
    parser.add_argument("others", nargs="*", help="corpora that no pretrained model or calibration was trained on")
    arguments = parser.parse_args()
    calibrations = {}
    tables = {}
    for system_name in ("neural", "robust"):
        training_sets, test_sets = score_corpora(system_name, arguments)
        calibration = fit_with_margin(system_name, list(training_sets.values()))
        calibrations[system_name] = storage.encode_attributes(calibration, storage.CALIBRATION_KEYS)
        tables[system_name] = tabulate_errors(system_name, training_sets, test_sets)
    pretrained.CALIBRATIONS_PATH.write_text(json.dumps(calibrations, indent=2) + "\n")
    print(show.format_markdown(pd.concat(tables, names=["System", "Corpus"])))


if __name__ == "__main__":
    main()
