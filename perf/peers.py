"""Time each stage against other libraries, on the same input and cores, and check that their outputs agree."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import librosa
import numpy as np
from kaldi import find_kaldi
from reporting import measure_time, print_header, print_row
from sklearn.mixture import GaussianMixture

from spklib import audio, codecs, corpus, features, gmm
from spklib._utils import parallel

MIXTURE_COUNT = 256
BACKGROUND_SPEAKER_COUNT = 310
MAX_FRAME_COUNT = 449_000
ENROLMENT_COUNT = 8


def print_comparison(task, spklib_s, baseline_name, baseline_s, *, difference, tolerance):
    """Print a row of the table. Exit if `difference` is NaN or exceeds `tolerance`."""
    if not difference <= tolerance:
        raise SystemExit(f"{task}: spklib and {baseline_name} differ by {difference}, more than {tolerance}")
    speedup = baseline_s / spklib_s
    print_row(task, f"{spklib_s:.3f}", baseline_name, f"{baseline_s:.2f}", f"{speedup:.1f}", f"{difference:.2g}")


def convert_to_sklearn(model, dtype=np.float32):
    mixture = GaussianMixture(len(model.weights), covariance_type="diag", max_iter=1, reg_covar=0)
    mixture.weights_ = model.weights.astype(dtype)
    mixture.means_ = model.means.astype(dtype)
    mixture.precisions_cholesky_ = (model.variances**-0.5).astype(dtype)
    return mixture


def run_sklearn_em_pass(ubm, frames):
    """Return the means after one E step and one M step. `fit` would add an initialisation and a second E step."""
    mixture = convert_to_sklearn(ubm, frames.dtype)
    _, log_posteriors = mixture._e_step(frames)
    mixture._m_step(frames, log_posteriors)
    return mixture.means_


def compare_em_pass(ubm, frames, kaldi):
    task = f"one EM pass, {len(frames) // 1000}k × {frames.shape[1]} frames, {len(ubm.weights)} mixtures"
    spklib_s, model = measure_time(lambda: gmm.m_step(gmm.e_step(ubm, frames)))
    baselines = {
        f"scikit-learn ({dtype})": partial(run_sklearn_em_pass, ubm, frames.astype(dtype))
        for dtype in ("float64", "float32")
    }
    if kaldi:
        baselines["Kaldi"] = kaldi.prepare_em_pass(ubm, frames)
    for name, run_em_pass in baselines.items():
        baseline_s, means = measure_time(run_em_pass, repeat_count=2)
        difference = np.abs(means - model.means).max()
        print_comparison(task, spklib_s, name, baseline_s, difference=difference, tolerance=0.01)


def compute_sklearn_scores(ubm, models, tests):
    """Return the exact mean log-likelihood ratios, shape (test_count, model_count)."""
    frames = np.concatenate(tests)
    boundaries = np.cumsum([0, *map(len, tests)])
    log_likelihoods = np.array([convert_to_sklearn(model).score_samples(frames) for model in [ubm, *models]], float)
    ratios = log_likelihoods[1:] - log_likelihoods[0]
    return (np.add.reduceat(ratios, boundaries[:-1], axis=1) / np.diff(boundaries)).T


def compare_scoring(ubm, models, tests, kaldi):
    task = f"{len(tests)} utterances against {len(models)} speakers"
    spklib_s, scores = measure_time(lambda: gmm.score(ubm, list(models), tests))  # A list holds no precomputed terms.
    baseline_s, exact_scores = measure_time(partial(compute_sklearn_scores, ubm, models, tests), repeat_count=1)
    difference = np.abs(scores - exact_scores).mean()
    print_comparison(task, spklib_s, "scikit-learn (exact)", baseline_s, difference=difference, tolerance=0.002)
    if kaldi:
        baseline_s, kaldi_scores = measure_time(kaldi.prepare_scoring(ubm, models, tests), repeat_count=2)
        difference = np.abs(scores - kaldi_scores).mean()
        print_comparison(task, spklib_s, "Kaldi (top 5)", baseline_s, difference=difference, tolerance=0.05)


def extract_all_features(samples):
    return {name: features.static(samples, name) for name in features.NAMES}


def extract_librosa_features(samples):
    """Compute LPC and MFCC, and return the MFCC. librosa's LPC is Burg's method, so it is timed but not compared."""
    window = np.hamming(240)
    frames = librosa.util.frame(samples, frame_length=240, hop_length=80, axis=0) * window
    librosa.lpc(frames + 1e-9, order=12)
    mel_power = librosa.feature.melspectrogram(
        y=np.pad(samples, 8), sr=8000, n_fft=256, win_length=240, hop_length=80, window=window,
        center=False, n_mels=24, fmin=100, fmax=3800, htk=True, norm=None,
    )  # fmt: skip
    return librosa.feature.mfcc(S=np.log(mel_power + 1e-20), n_mfcc=13)[1:].T


def format_duration(signals):
    return f"{sum(map(len, signals)) // audio.RATE} s"


def compare_features(signals):
    task = f"all four features, {format_duration(signals)}"
    spklib_s, results = measure_time(partial(parallel.parallel_map, extract_all_features, signals))
    run_baseline = partial(parallel.parallel_map, extract_librosa_features, signals)
    baseline_s, references = measure_time(run_baseline, repeat_count=2)
    difference = np.mean([np.abs(result["mfcc"] - reference).mean() for result, reference in zip(results, references)])
    print_comparison(task, spklib_s, "librosa (MFCC and LPC)", baseline_s, difference=difference, tolerance=0.001)


def compare_codec(codec, signals):
    """Compare `codec.transcode` and its LP filters with the library's round trip alone, by their bitstreams."""

    def transcode_with_filters(samples):
        call = codec.transcode(samples)
        return call.bitstream, call.lpc

    pcm_signals = []
    for samples in signals:
        padding = codec.count_frames(len(samples)) * codec.frame - len(samples)
        pcm_signals.append(audio.to_pcm(np.pad(samples, (0, padding))).reshape(-1, codec.frame))

    def run_baseline():
        return [codec.roundtrip(pcm, np.zeros(len(pcm), bool)) for pcm in pcm_signals]

    task = f"{codec.label} with its filters, {format_duration(signals)}"
    spklib_s, results = measure_time(partial(parallel.parallel_map, transcode_with_filters, signals))
    baseline_s, references = measure_time(run_baseline, repeat_count=2)
    mismatch_count = sum(bitstream != reference for (bitstream, _), (reference, _) in zip(results, references))
    print_comparison(task, spklib_s, "bare, one core", baseline_s, difference=mismatch_count, tolerance=0)


def extract_mfcc(speaker):
    return [features.extract(recording.load(), "mfcc") for recording in speaker.recordings]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="demo:400")
    parser.add_argument("--kaldi", type=Path, help="Kaldi's bin directory (default: look on PATH)")
    arguments = parser.parse_args()
    split = corpus.build_thesis_split(corpus.find_corpus(arguments.corpus), background_count=BACKGROUND_SPEAKER_COUNT)
    frames = np.concatenate([utterance for speaker in split.background for utterance in extract_mfcc(speaker)])
    frames = frames[:MAX_FRAME_COUNT]
    ubm = gmm.train_ubm(frames, MIXTURE_COUNT)
    utterances_by_speaker = [extract_mfcc(speaker) for speaker in split.enrolled]
    models = gmm.enrol(ubm, [np.concatenate(utterances[:ENROLMENT_COUNT]) for utterances in utterances_by_speaker])
    tests = [test for utterances in utterances_by_speaker for test in utterances[ENROLMENT_COUNT:]]
    signals = [recording.load() for speaker in split.enrolled for recording in speaker.recordings[:4]]

    with tempfile.TemporaryDirectory() as directory:
        kaldi = find_kaldi(arguments.kaldi, Path(directory))
        print(f"{parallel.get_worker_count()} cores{'' if kaldi else '; Kaldi was not found, and is left out'}\n")
        print_header(
            "Task", "spklib (s)", "Baseline", "Baseline (s)", "Times faster", "Difference", text_columns=(0, 2)
        )
        compare_em_pass(ubm, frames, kaldi)
        compare_scoring(ubm, models, tests, kaldi)
    compare_features(signals)
    for name in ("g723_1", "g729", "amr_12k2"):
        compare_codec(codecs.get_codec(name), signals[:80])


if __name__ == "__main__":
    main()
