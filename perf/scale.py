"""Time the thesis's study on N synthetic speakers from a cold cache, with all background speakers: scale.py N."""

import os
import resource
import sys
import tempfile
import time

from reporting import print_row

import spklib


def measure_study(speaker_count, directory):
    os.environ["SPKLIB_CACHE"] = directory
    start_time = time.perf_counter()
    run = spklib.start(
        corpus=f"demo:{speaker_count}",
        background_speakers=speaker_count,
        features="cep,mfcc",
        codecs="g729",
        trials=10,
        out=f"{directory}/out",
    )
    run.study("thesis")
    duration_s = time.perf_counter() - start_time
    system = run.build_system("gmm-ubm", feature="mfcc")
    frame_count = sum(len(frames) for speech in run.background for frames in system.extract_frames(speech))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print_row(f"{speaker_count:,}", f"{frame_count / 1e6:.2f}", f"{duration_s:.0f}", f"{peak_gb:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        measure_study(int(sys.argv[1]), temp_directory)
