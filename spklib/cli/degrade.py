"""The command `spk degrade`."""

import stat
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile

from spklib import audio
from spklib._utils import decoding, files, parallel
from spklib.channels import Channel
from spklib.cli import channel_options
from spklib.corpus import listing
from spklib.engine.keys import KeyBuilder
from spklib.errors import InputError, raise_if_errors

_FAILURE_HEADING = "Nothing was written"
_COMMENT_PREFIX = "spk degrade "


def _map_output_paths(source: Path, target: Path) -> dict[Path, Path]:
    """Return the output path of each input file. Where a.wav and a.mp3 would collide, the latter gives a.mp3.wav."""
    if target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target}: would overwrite or lie inside {source}; choose another output path")
    if not source.is_dir():
        return {source: target / source.with_suffix(".wav").name if target.is_dir() else target}
    files.require_writable(target, is_directory=True)
    mirrored_paths = {path: target / path.relative_to(source) for path in listing.list_audio_files(source)}
    name_counts = Counter(path.with_suffix(".wav") for path in mirrored_paths.values())
    output_paths = {}
    for input_path, mirrored_path in mirrored_paths.items():
        output_path = mirrored_path.with_suffix(".wav")
        if mirrored_path.suffix != ".wav" and name_counts[output_path] > 1:
            output_path = mirrored_path.with_name(f"{mirrored_path.name}.wav")
        output_paths[input_path] = output_path
    return output_paths


def _find_path_errors(output_paths: dict[Path, Path]) -> list[str]:
    """Return a message for each output path that has another suffix, is not unique, or is an input."""
    input_paths = {path.resolve() for path in output_paths}
    error_messages = []
    for path, count in Counter(output_paths.values()).items():
        if path.suffix.lower() not in (".wav", ".flac"):
            error_messages.append(f"{path}: end its name in .wav or .flac")
        if count > 1:
            error_messages.append(f"{path}: {count} recordings would get this name; rename them")
        if path.resolve() in input_paths:
            error_messages.append(f"{path}: is one of the inputs; choose another output path")
    return error_messages


@dataclass(frozen=True)
class _Converter:
    """Sends the `side` of a file through `channel`, and marks the output so that a later run can skip it."""

    channel: Channel
    side: str | None
    overwrite: bool

    @cached_property
    def _options_key(self) -> str:
        return KeyBuilder().build_key((self.channel, self.side))

    def _build_comment(self, input_path: Path, pcm: np.ndarray) -> str:
        """Return an output's comment, which holds a digest of the options, the input and the output's `pcm`."""
        digest = KeyBuilder().build_key((self._options_key, files.compute_digest(input_path), pcm.reshape(-1)))
        return _COMMENT_PREFIX + digest

    def is_up_to_date(self, input_path: Path, output_path: Path) -> bool:
        """Return whether `output_path` is the unchanged result of these options on `input_path`."""
        try:
            with soundfile.SoundFile(decoding.encode_path(output_path)) as file:
                if not file.comment.startswith(_COMMENT_PREFIX):
                    return False
                return file.comment == self._build_comment(input_path, file.read(dtype="int16"))
        except soundfile.LibsndfileError, OSError:
            return False

    def find_error(self, input_path: Path, output_path: Path) -> str:
        """Return why `input_path` cannot be read or `output_path` written, or an empty string."""
        try:
            files.require_writable(output_path)
            audio.load_sides(input_path, self.channel.rate, self.side)
        except InputError as error:
            return str(error)
        return ""

    def convert_file(self, input_path: Path, output_path: Path) -> None:
        """Write each side of `input_path`, after the channel, to `output_path`, which is private if the input is."""
        signals = audio.load_sides(input_path, self.channel.rate, self.side).values()
        pcm = np.column_stack([audio.to_pcm(self.channel(samples).audio) for samples in signals])
        comment = self._build_comment(input_path, pcm)
        is_private = not input_path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
        audio.save(output_path, pcm, self.channel.rate, comment, overwrite=self.overwrite, is_private=is_private)


def degrade_recordings(arguments: Namespace) -> None:
    """Send each recording whose output is not up to date through the channel. If one is unreadable, write none."""
    channel = channel_options.build_channel(arguments)
    if channel.is_clean:
        raise InputError("the channel is clean, so there is nothing to do; give --codec, --band or --snr")
    output_paths = _map_output_paths(arguments.source, arguments.target)
    raise_if_errors(_find_path_errors(output_paths), _FAILURE_HEADING)

    converter = _Converter(channel, arguments.side, arguments.overwrite)
    up_to_date_flags = parallel.parallel_map(lambda paths: converter.is_up_to_date(*paths), output_paths.items())
    pending = [paths for paths, is_up_to_date in zip(output_paths.items(), up_to_date_flags) if not is_up_to_date]
    if not arguments.overwrite:
        conflicts = [f"{path}: exists; pass --overwrite to replace it" for _, path in pending if path.exists()]
        raise_if_errors(conflicts, _FAILURE_HEADING)
    error_messages = parallel.parallel_map(lambda paths: converter.find_error(*paths), pending)
    raise_if_errors([message for message in error_messages if message], _FAILURE_HEADING)

    parallel.run_tasks(converter.convert_file, pending, "degrading")
    skipped_note = f"; {sum(up_to_date_flags)} were done already" if any(up_to_date_flags) else ""
    print(f"Wrote {len(pending)} recordings at {channel.rate} Hz to {arguments.target}{skipped_note}")
