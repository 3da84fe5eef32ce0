"""Measure the peak memory of `spk identify` on a long call and on a large gallery, with synthetic speech."""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from reporting import print_header, print_row

CALL_DURATION_MIN = 60
SMALL_SPEAKER_COUNT = 10
LARGE_SPEAKER_COUNT = 10_000


def write_inputs(directory, call_duration_min, large_speaker_count):
    """Write two calls, and two galleries of each available system, and return the systems' names."""
    # Imported here, so that the measuring process stays small: a child's peak memory starts from its parent's.
    import numpy as np
    import soundfile

    from spklib import Gallery, audio, demo
    from spklib.systems import People

    sides = []
    for speaker_index in range(2):
        speech = np.concatenate([demo.utterance(speaker_index, index) for index in range(30)])
        sides.append(np.resize(speech, 60 * audio.RATE))
    one_minute = audio.to_pcm(audio.resample(np.column_stack(sides), audio.RATE, 48000))
    with soundfile.SoundFile(directory / "long.wav", "w", 48000, 2) as file:
        for _ in range(call_duration_min):
            file.write(one_minute)
    audio.save(directory / "short.wav", sides[0][: 4 * audio.RATE])

    system_names = sorted({"robust", Gallery().system.name})
    for system_name in system_names:
        gallery = Gallery(system_name)
        for speaker_index in range(SMALL_SPEAKER_COUNT):
            gallery.enrol(str(speaker_index), demo.utterance(speaker_index, 0))
        gallery.save(directory / f"{system_name}-small.npz")
        summaries = list(gallery._speakers.summaries.values())  # A copy of a model is as large as a new model.
        gallery._speakers = People(
            {str(index): summaries[index % len(summaries)] for index in range(large_speaker_count)}
        )
        gallery.save(directory / f"{system_name}-large.npz")
    return system_names


def measure_identify(title, call_path, gallery_path):
    command = [sys.executable, "-m", "spklib", "identify", str(call_path), "--models", str(gallery_path)]
    discard_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start_time = time.perf_counter()
    process_id = os.posix_spawn(sys.executable, command, os.environ, file_actions=discard_output)
    _, status, usage = os.wait4(process_id, 0)
    duration_s = time.perf_counter() - start_time
    if status:
        raise SystemExit(f"{title}: spk identify exited with status {os.waitstatus_to_exitcode(status)}")
    gallery_gb = gallery_path.stat().st_size / 1e9
    peak_gb = usage.ru_maxrss * 1024 / 1e9
    print_row(title, f"{gallery_gb:.2f}", f"{peak_gb:.2f}", f"{duration_s:.1f}")


def print_table(directory):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        system_names = executor.submit(write_inputs, directory, CALL_DURATION_MIN, LARGE_SPEAKER_COUNT).result()
    print_header("`spk identify`", "Gallery (GB)", "Memory (GB)", "Seconds")
    for name in system_names:
        title = f"`{name}`: 4 s among {LARGE_SPEAKER_COUNT:,} speakers"
        measure_identify(title, directory / "short.wav", directory / f"{name}-large.npz")
        title = f"`{name}`: both sides of {CALL_DURATION_MIN} minutes at 48 kHz"
        measure_identify(title, directory / "long.wav", directory / f"{name}-small.npz")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        print_table(Path(temp_directory))
