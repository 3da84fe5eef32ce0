"""Make the adapter's training examples: each wideband clip's embedding, and its filterbank after random channels."""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np
import scipy.io
import scipy.signal

from spklib import audio, channels, corpus
from spklib._utils import parallel
from spklib.corpus import listing, readers
from spklib.dsp import reverberation
from spklib.systems import encoder

CLIP_SAMPLE_COUNT = 32240  # samples at 16 kHz: 200 frames
AUGMENTATION_COUNT = 4
# G.726, GSM, Opus and EVS are excluded, so that the report can test unseen codecs.
AMR_MODES = ("amr_4k75", "amr_5k15", "amr_5k9", "amr_6k7", "amr_7k4", "amr_7k95", "amr_10k2", "amr_12k2")
CODEC_PROBABILITIES = (
    {"clean": 0.1, "g711u": 0.1, "g729": 0.25, "g723_1": 0.1} | dict.fromkeys(AMR_MODES, 0.05) | {"amr_4k75": 0.1}
)


def draw_clip(speaker, rng):
    """Return a speed-perturbed clip of a random recording of `speaker`: the louder of two random candidates."""
    x = speaker.recordings[rng.integers(len(speaker.recordings))].load(encoder.RATE)
    x = audio.resample(x, rng.choice([18, 19, 20, 20, 20, 21, 22]), 20)
    x = np.resize(x, max(len(x), CLIP_SAMPLE_COUNT))
    candidates = [
        x[start : start + CLIP_SAMPLE_COUNT] for start in rng.integers(len(x) - CLIP_SAMPLE_COUNT + 1, size=2)
    ]
    return max(candidates, key=lambda candidate: np.abs(candidate).mean()).astype(np.float32)


@cache
def load_impulse_response(path):
    """Return the Aachen room impulse response at `path`, at 8 kHz: 0.5 s from its direct path on."""
    response = audio.resample(scipy.io.loadmat(path)["h_air"].ravel(), 48000, audio.RATE)
    return response[max(np.abs(response).argmax() - 8, 0) :][: audio.RATE // 2]


def draw_noise(babble_signals, noises, rng):
    kind = rng.choice(["babble", "recorded", "coloured"], p=[0.5, 0.3, 0.2])
    if kind == "babble":
        talker_indices = rng.integers(len(babble_signals), size=rng.integers(4, 13))
        return channels.babble(
            [np.roll(babble_signals[index], rng.integers(CLIP_SAMPLE_COUNT)) for index in talker_indices]
        )
    if kind == "recorded":
        return channels.Noise("recorded", noises[rng.integers(len(noises))])
    return channels.Noise(
        "coloured", scipy.signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.normal(size=CLIP_SAMPLE_COUNT))
    )


def simulate_call(x, babble_signals, noises, impulse_response_paths, rng):
    """Return the 8 kHz speech `x` after random reverberation, noise, band limiting, codecs and packet loss."""
    if rng.random() < 0.12:
        x = scipy.signal.fftconvolve(x, load_impulse_response(rng.choice(impulse_response_paths)))[: len(x)]
    if rng.random() < 0.2:
        x = reverberation.simulate_room(x)
    x = x * 10 ** (rng.uniform(-34, -20) / 20) / audio.active_power(x) ** 0.5
    codec_names = rng.choice(list(CODEC_PROBABILITIES), 1 + (rng.random() < 0.12), p=list(CODEC_PROBABILITIES.values()))
    conditions = {"seed": int(rng.integers(2**31))}
    if rng.random() < 0.45:
        conditions |= {"noise": draw_noise(babble_signals, noises, rng), "snr_db": rng.uniform(4, 22)}
    if rng.random() < 0.45:
        conditions["band"] = rng.integers(12, 42) * 10, rng.integers(30, 39) * 100
    if rng.random() < 0.1 and channels.Channel(*codec_names).last_codec.conceals:
        conditions["loss_pct"] = rng.uniform(1, 10)
    return channels.Channel(*codec_names, **conditions)(x).audio


def build_example(degrade, x, seed):
    rng = np.random.default_rng(seed)
    narrowband = audio.resample(x, encoder.RATE, audio.RATE)
    calls = [encoder.compute_fbank(degrade(narrowband, rng=rng), audio.RATE) for _ in range(AUGMENTATION_COUNT)]
    return encoder.embed_fbank(encoder.compute_fbank(x, encoder.RATE)), np.float16(calls)


def write_examples(path, speakers, count_clips, noises, impulse_response_paths):
    clip_speakers = [speaker for speaker in speakers for _ in range(count_clips(speaker))]
    clips = parallel.run_tasks(
        draw_clip, [(speaker, np.random.default_rng(index)) for index, speaker in enumerate(clip_speakers)], "cutting"
    )
    babble_signals = [audio.resample(x, encoder.RATE, audio.RATE) for x in clips[:: len(clips) // 4000 + 1]]
    degrade = partial(
        simulate_call, babble_signals=babble_signals, noises=noises, impulse_response_paths=impulse_response_paths
    )
    examples = parallel.run_tasks(
        partial(build_example, degrade), [(x, [1, index]) for index, x in enumerate(clips)], path.stem
    )
    embeddings, calls = zip(*examples)
    np.savez(path, embeddings=np.array(embeddings), calls=np.array(calls))
    print(f"{path}: {len(clips)} clips of {len(speakers)} speakers, each through {AUGMENTATION_COUNT} channels")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("librispeech", help="a directory with LibriSpeech's dev and train sets; test sets are not read")
    parser.add_argument("speechocean762", help="that corpus at 16 kHz; only its background speakers are read")
    parser.add_argument("noises", type=Path, help="a directory of noise recordings")
    parser.add_argument(
        "rooms", type=Path, help="a directory with the .mat files of the Aachen Impulse Response database"
    )
    parser.add_argument("out", type=Path, help="a directory for training.npz and validation.npz")
    arguments = parser.parse_args()

    librispeech = corpus.find_corpus(arguments.librispeech)
    held_out = readers.select_two_chapter_clips(readers.select_subset(librispeech, "dev"))
    held_out_names = {reader.name for reader in held_out}
    speakers = [
        reader
        for reader in readers.select_subset(librispeech, "dev") + readers.select_subset(librispeech, "train")
        if reader.name not in held_out_names
    ]
    speechocean762 = corpus.find_corpus(arguments.speechocean762)
    background = {speaker.name for speaker in corpus.build_thesis_split(speechocean762).background}
    speakers += [speaker for speaker in speechocean762.speakers if speaker.name in background]
    noises = [x for x in map(audio.load, listing.list_audio_files(arguments.noises)) if np.mean(x == 0) < 0.2]
    impulse_response_paths = sorted(map(str, arguments.rooms.rglob("air_*.mat")))

    arguments.out.mkdir(parents=True, exist_ok=True)
    write_examples(arguments.out / "validation.npz", held_out, lambda speaker: 4, noises, impulse_response_paths)
    write_examples(
        arguments.out / "training.npz",
        speakers,
        lambda speaker: 14 + min(len(speaker.recordings), 90) // 3,
        noises,
        impulse_response_paths,
    )


if __name__ == "__main__":
    main()
