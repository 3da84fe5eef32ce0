"""Measure the latency of common interactive operations, on synthetic speech."""

import subprocess
import sys
from functools import partial

import numpy as np
from reporting import measure_time, print_header, print_row

from spklib import Gallery, audio, codecs, demo, enhance, features, gmm

UTTERANCE_COUNT = 1400
LONG_DURATION_MIN = 10
MIXTURE_COUNTS = (256, 2048)
GALLERY_SPEAKER_COUNT = 1000


def print_latency(title, function, *, repeat_count=3):
    """Print the time of `function()`, and return its result."""
    duration_s, result = measure_time(function, repeat_count=repeat_count)
    print_row(title, f"{duration_s:.3f}")
    return result


def run_python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, timeout=300)


def measure_startup():
    print_latency("`import spklib`", partial(run_python, "-c", "import spklib"))
    print_latency("`spk --help`", partial(run_python, "-m", "spklib", "--help"))
    code = "import spklib; spklib.features.extract(spklib.demo.utterance(0, 0), 'acw')"
    print_latency("a new process to its first features", partial(run_python, "-c", code))


def measure_signal_processing(title, samples):
    call = print_latency(f"{title}: G.729", lambda: codecs.transcode(samples, "g729"))
    print_latency(f"{title}: McCree's method", lambda: enhance.mccree(call))
    print_latency(f"{title}: all four features", lambda: [features.static(samples, name) for name in features.NAMES])


def enrol_and_score(ubm, enrolments, tests, adaptation):
    return gmm.score(ubm, gmm.enrol(ubm, enrolments, adaptation), tests)


def measure_gmm(frames, mixture_count):
    title = f"{mixture_count} mixtures: a UBM of {len(frames) // 1000}k frames"
    ubm = print_latency(title, partial(gmm.train_ubm, frames, mixture_count), repeat_count=1)
    enrolments = np.array_split(frames, 90)
    tests = np.array_split(frames[:50_000], 180)
    for adaptation in gmm.ADAPTATIONS:
        title = f"{mixture_count} mixtures: enrol {len(enrolments)} (adapting {adaptation}) and score {len(tests)}"
        print_latency(title, partial(enrol_and_score, ubm, enrolments, tests, adaptation))


def measure_gallery(system_name, long_samples):
    gallery = Gallery(system_name)
    for speaker_index in range(GALLERY_SPEAKER_COUNT):
        gallery.enrol(str(speaker_index), demo.utterance(speaker_index, 0)[:6000])
    title = f"`{system_name}`, among {GALLERY_SPEAKER_COUNT:,} speakers: identify"
    identify_short_call = partial(gallery.identify, long_samples[: 4 * audio.RATE])
    print_latency(f"{title} 4 s, the first time", identify_short_call, repeat_count=1)
    print_latency(f"{title} 4 s again", identify_short_call)
    print_latency(f"{title} {LONG_DURATION_MIN} min", partial(gallery.identify, long_samples), repeat_count=1)


def main():
    print_header("Operation", "Seconds")
    measure_startup()
    samples = np.concatenate([demo.utterance(index % 90, index) for index in range(UTTERANCE_COUNT)])
    long_samples = samples[: LONG_DURATION_MIN * 60 * audio.RATE]
    measure_signal_processing("1 s", samples[: audio.RATE])
    measure_signal_processing(f"{LONG_DURATION_MIN} min", long_samples)
    frames = features.extract(samples, "mfcc")[:200_000]
    for mixture_count in MIXTURE_COUNTS:
        measure_gmm(frames, mixture_count)
    for system_name in dict.fromkeys(["robust", Gallery().system.name]):
        measure_gallery(system_name, long_samples)


if __name__ == "__main__":
    main()
