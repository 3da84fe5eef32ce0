"""Build the channel that the options of `spk degrade`, `score` and `export` describe."""

import math
from argparse import Namespace
from pathlib import Path

from spklib import audio, channels
from spklib.channels import Channel, Noise
from spklib.corpus import listing
from spklib.errors import InputError

_MAX_TALKER_COUNT = 8


def _load_noise(source: str | None, rate: int) -> Noise:
    """Return white noise, or babble at `rate` Hz of evenly spaced recordings of the file or directory `source`."""
    if source is None or source == "white":
        return channels.WHITE
    paths = listing.list_audio_files(Path(source))
    step = math.ceil(len(paths) / _MAX_TALKER_COUNT)
    return channels.babble([audio.load(path, rate, "mix") for path in paths[::step]], rate)


def build_channel(arguments: Namespace) -> Channel:
    """Return the channel of `arguments`. Raises InputError if the options conflict or a codec is not installed."""
    if arguments.noise and arguments.snr is None:
        raise InputError(f"--noise needs --snr, got only --noise {arguments.noise}; add the SNR in dB, as --snr 10")
    if arguments.seed < 0:
        raise InputError(f"--seed must be 0 or more, got --seed {arguments.seed}")
    codec_names = [name for value in arguments.codec for name in value.split(",")]
    codec_channel = Channel(*codec_names, rate=arguments.rate)
    codec_channel.require_available()
    return Channel(
        *codec_names,
        rate=codec_channel.rate,
        band=arguments.band,
        noise=None if arguments.snr is None else _load_noise(arguments.noise, codec_channel.rate),
        snr_db=arguments.snr,
        loss_pct=arguments.loss,
        burst=arguments.burst,
        burst_ms=arguments.burst_ms,
        seed=arguments.seed,
    )
