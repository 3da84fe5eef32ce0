"""Time `spk identify` with `neural` against sherpa-onnx, as whole commands on G.729 calls: identify.py CORPUS."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
from reporting import measure_time, print_header, print_row

from spklib import Channel, Gallery, audio, corpus
from spklib._utils import parallel
from spklib.errors import UnavailableError
from spklib.systems import encoder, sherpa
from spklib.systems.backends import l2_normalise

SPEAKER_COUNT = 40
ENROLMENT_COUNT = 3
TIMEOUT_S = 1800


def interleave_turns(left_utterances, right_utterances):
    """Return a call, shape (sample_count, 2), in which each side is silent while the other speaks."""
    turns = []
    for left, right in zip(left_utterances, right_utterances):
        turns += [np.outer(left, [1.0, 0.0]), np.outer(right, [0.0, 1.0])]
    return np.concatenate(turns)


def build_call_sets(tests):
    """Return, for each kind of call, a list of its samples and the speaker of each side."""
    speaker_pairs = [pair for pair in batched(tests, 2, strict=False) if len(pair) == 2]
    return {
        "Single utterances": [(samples, [name]) for name in tests for samples in tests[name]],
        "Seven utterances in a row": [(np.concatenate(tests[name]), [name]) for name in tests],
        "Two sides that take turns": [
            (interleave_turns(tests[left], tests[right]), [left, right]) for left, right in speaker_pairs
        ],
    }


def time_python(*arguments):
    """Run Python once with `arguments`, and return its wall time in seconds and its standard output."""
    command = [sys.executable, *map(str, arguments)]
    run_command = partial(subprocess.run, command, check=True, capture_output=True, text=True, timeout=TIMEOUT_S)
    duration_s, process = measure_time(run_command, repeat_count=1)
    return duration_s, process.stdout


def time_spklib(directory, call_directory):
    """Return the wall time of `spk identify` in seconds, and the best speaker of each side."""
    options = ["--models", directory / "speakers.npz", "--format", "json"]
    duration_s, output = time_python("-m", "spklib", "identify", call_directory, *options)
    return duration_s, [answer["nearest"] for answer in json.loads(output)]


def time_sherpa(directory, call_directory):
    """Return the same for sherpa-onnx, with the cores as workers or as threads, whichever is faster."""
    script_path = Path(__file__).with_name("sherpa_identify.py")
    arguments = [script_path, directory / "encoder.onnx", directory / "embeddings.npz", call_directory]
    core_count = parallel.get_worker_count()
    duration_s, output = min(time_python(*arguments, core_count, 1), time_python(*arguments, 1, core_count))
    return duration_s, output.split()


def compare_commands(title, calls, directory):
    call_directory = directory / title
    for index, (samples, _) in enumerate(calls):
        audio.save(call_directory / f"{index:04}.wav", samples)
    spklib_s, spklib_names = time_spklib(directory, call_directory)
    sherpa_s, sherpa_names = time_sherpa(directory, call_directory)
    expected = [name for _, names in calls for name in names]
    accuracies = [f"{100 * np.mean(np.equal(names, expected)):.0f}" for names in (spklib_names, sherpa_names)]
    minutes = sum(samples.size for samples, _ in calls) / audio.RATE / 60
    times = [f"{spklib_s:.1f}", f"{sherpa_s:.1f}", f"{sherpa_s / spklib_s:.2f}"]
    print_row(title, f"{minutes:.0f}", *times, " / ".join(accuracies))


def save_models(enrolments, directory):
    """Enrol the speakers in a gallery and with sherpa-onnx, and write both to `directory`, with the encoder."""
    gallery = Gallery("neural")
    embeddings = {}
    for name, signals in enrolments.items():
        gallery.enrol(name, signals)
        resampled = [audio.resample(samples, audio.RATE, encoder.RATE) for samples in signals]
        embeddings[name] = l2_normalise(np.array(parallel.parallel_map(sherpa.SYSTEM, resampled))).mean(axis=0)
    gallery.save(directory / "speakers.npz")
    np.savez(directory / "embeddings.npz", **embeddings)
    (directory / "encoder.onnx").write_bytes(encoder.read_patched_model(encoder.find_model_path()))


def main():
    try:
        sherpa.SYSTEM.require_available()
    except UnavailableError as error:
        print(f"Not run: {error}")
        return
    channel = Channel("g729")
    enrolments = {}
    tests = {}
    for speaker in corpus.build_thesis_split(corpus.find_corpus(sys.argv[1])).enrolled[:SPEAKER_COUNT]:
        signals = [recording.load() for recording in speaker.recordings]
        enrolments[speaker.name] = signals[:ENROLMENT_COUNT]
        tests[speaker.name] = [call.audio for call in parallel.parallel_map(channel, signals[ENROLMENT_COUNT:])]
    print_header("Calls", "Minutes", "spklib (s)", "sherpa-onnx (s)", "Times faster", "Identified (%)")
    with tempfile.TemporaryDirectory() as directory:
        save_models(enrolments, Path(directory))
        for title, calls in build_call_sets(tests).items():
            compare_commands(title, calls, Path(directory))


if __name__ == "__main__":
    main()
