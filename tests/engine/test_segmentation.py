import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spklib import audio, demo
from spklib.cli import main
from spklib.engine import segmentation


def build_long_recording(speaker, utterance_numbers, *, pause_length=4000):
    """Concatenate synthetic utterances, each followed by `pause_length` samples of low-level noise."""
    pause = np.random.default_rng(speaker).normal(0, 3e-4, pause_length).astype(np.float32)
    return np.concatenate(
        [signal for number in utterance_numbers for signal in (demo.utterance(speaker, number), pause)]
    )


@pytest.fixture
def calls_directory(tmp_path):
    """Write a corpus of eight speakers with two recordings of nine utterances each."""
    for speaker, call in np.ndindex(8, 2):
        x = build_long_recording(speaker, range(9 * call, 9 * call + 9))
        audio.save(tmp_path / f"calls/s{speaker}/call{call}.wav", x)
    return tmp_path / "calls"


@given(st.integers(0, 50), st.integers(5, 30), st.integers(2400, 30000))
def test_find_segment_spans_starts_in_pauses_and_covers_speech(speaker, utterance_count, pause_length):
    x = build_long_recording(speaker, range(utterance_count), pause_length=pause_length)
    bounds = (np.array(segmentation.find_segment_spans(x, 5)) * 8000).round().astype(int)
    assert len(bounds) >= 4
    assert np.diff(bounds.ravel()).min() >= 0
    assert sum(np.sum(x[start:end] ** 2) for start, end in bounds) > 0.999 * np.sum(x**2)
    assert max(np.mean(x[start : start + 80] ** 2) for start, _ in bounds) < 0.1 * audio.active_power(x)


def test_segment_corpus_makes_each_recording_a_session(calls_directory, start):
    [trials] = start(corpus=calls_directory, sessions="apart").setup.build_protocol([1]).values()
    enrolment_paths = {recording.path for speech in trials.enrolment for recording in speech.recordings}
    test_paths = {recording.path for speech in trials.tests for recording in speech.recordings}
    assert len(enrolment_paths) == 3
    assert len(test_paths) == 3
    assert enrolment_paths.isdisjoint(test_paths)


def test_check_counts_segmented_files_and_detects_copied_file(calls_directory, capsys):
    command = ["check", str(calls_directory), "-p", "mixtures", "4"]
    assert main(command) == 0
    assert "segments of 16 longer files" in capsys.readouterr().out
    shutil.copy(calls_directory / "s0/call0.wav", calls_directory / "s1/call0.wav")
    assert main(command) == 2
    assert "the same recording as" in capsys.readouterr().err
