"""Look up the recordings below a directory by the ids that trial lists use."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spklib._utils import decoding, parallel
from spklib.corpus import Recording, kaldi
from spklib.corpus.listing import DirectoryListing
from spklib.engine import screening
from spklib.errors import InputError, raise_if_errors, truncate_errors

_SIDE_BY_SUFFIX = {":a": "left", ":b": "right"}


def _remove_audio_suffix(name: str) -> str:
    return os.path.splitext(name)[0] if name.lower().endswith(decoding.SUFFIXES) else name


def _normalise_id(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def _list_partial_ids(relative_path: str) -> set[str]:
    """Return each trailing part of `relative_path`: as it is, without its suffix, and then with "-" for "/".

    VoxCeleb's lists omit the leading dev/wav/, and Kaldi's recipes join the other parts with dashes.
    """
    parts = relative_path.split("/")
    partial_ids = set()
    for start in range(len(parts)):
        trailing_path = "/".join(parts[start:])
        stem = _remove_audio_suffix(trailing_path)
        partial_ids |= {trailing_path, stem, stem.replace("/", "-")}
    return partial_ids


def _get_audio_key(recording: Recording) -> tuple:
    return recording.path, recording.span, recording.side


class RecordingIndex:
    """The Kaldi utterances and the audio files below `directory`, by id (docs/benchmarks.md).

    `side` is read from each recording whose id or Kaldi entry names none. Without it, reading a call with two
    different sides raises InputError.
    """

    def __init__(self, directory: Path | str, side: str | None = None) -> None:
        self._listing = DirectoryListing.scan(Path(directory).expanduser())
        self._default_side = side
        self._interned_recordings: dict[tuple, Recording] = {}

    @cached_property
    def _kaldi_utterances(self) -> list[Recording]:
        return [
            utterance
            for script in kaldi.find_wav_scp_files(self._listing)
            for utterance in kaldi.read_utterances(script)
        ]

    @cached_property
    def _audio_files(self) -> list[Recording]:
        """The files, each with its relative path as its name, and that path's parent as its speaker."""
        names = {
            path: path.relative_to(self._listing.directory).as_posix() for path in sorted(self._listing.audio_paths)
        }
        return [Recording(name.rpartition("/")[0], name, path) for path, name in names.items()]

    @property
    def ids(self) -> list[str]:
        """Kaldi's utterance ids if there are any, or else the paths relative to the directory."""
        return list(dict.fromkeys(recording.name for recording in self._kaldi_utterances or self._audio_files))

    @property
    def skipped_files(self) -> dict[str, str]:
        """The reason why each other file is not in `ids`, if those are paths."""
        return {} if self._kaldi_utterances else self._listing.non_audio_reasons

    @cached_property
    def _recordings_by_exact_id(self) -> dict[str, list[Recording]]:
        """The recordings of each utterance id and relative path. One that two Kaldi directories list counts once."""
        recordings_by_id: dict[str, list[Recording]] = {}
        for recording in self._kaldi_utterances + self._audio_files:
            matches = recordings_by_id.setdefault(recording.name, [])
            if _get_audio_key(recording) not in map(_get_audio_key, matches):
                matches.append(recording)
        return recordings_by_id

    @cached_property
    def _recordings_by_partial_id(self) -> dict[str, list[Recording]]:
        recordings_by_id: dict[str, list[Recording]] = {}
        for recording in self._audio_files:
            for partial_id in _list_partial_ids(recording.name):
                recordings_by_id.setdefault(partial_id, []).append(recording)
        return recordings_by_id

    @cached_property
    def _recordings_by_speaker(self) -> dict[str, list[Recording]]:
        """The recordings of each speaker of utt2spk or, without Kaldi utterances, below each directory name."""
        recordings_by_speaker: dict[str, list[Recording]] = {}
        for recording in self._kaldi_utterances or self._audio_files:
            speaker_ids = {recording.speaker} if self._kaldi_utterances else set(recording.speaker.split("/"))
            for speaker_id in speaker_ids:
                recordings_by_speaker.setdefault(speaker_id, []).append(recording)
        return recordings_by_speaker

    def _match_recording_id(self, name: str) -> list[Recording]:
        """Return the recordings that `name` fits, by the most exact kind of id that has a match."""
        for key in (name, _remove_audio_suffix(name)):
            matches = self._recordings_by_exact_id.get(key) or self._recordings_by_partial_id.get(key)
            if matches:
                return matches
        return []

    def is_speaker_id(self, name: str) -> bool:
        """Return whether `find_enrolments` takes `name` for a speaker, and not for one recording."""
        name = _normalise_id(name)
        return name in self._recordings_by_speaker and not self._match_recording_id(name)

    def _resolve_id(self, name: str, *, may_be_speaker: bool) -> list[Recording]:
        """Return the one recording of the id `name`, or all of that speaker's. Raises InputError if it is ambiguous."""
        name = _normalise_id(name)
        matches = self._match_recording_id(name)
        speaker_recordings = self._recordings_by_speaker.get(name, []) if may_be_speaker else []
        if matches:
            if speaker_recordings and speaker_recordings != matches and name not in self._recordings_by_exact_id:
                hint = "pass --enrolment, or a narrower directory"
                raise InputError(f"{name}: could be {matches[0]} or a speaker; {hint}")
            if len(matches) > 1:
                hint = "give more of its path, or a narrower directory"
                raise InputError(f"{name}: could be {matches[0]} or {matches[1]}; {hint}")
            return matches
        side = _SIDE_BY_SUFFIX.get(name[-2:])
        if side:
            [call] = self._resolve_id(name[:-2], may_be_speaker=False)
            return [replace(call, side=side)]
        if speaker_recordings:
            return speaker_recordings
        path = self._listing.directory / name
        if os.path.isfile(path):  # The listing omits hidden files, unreadable ones, and those outside the directory.
            return [Recording("", name, path)]
        raise InputError(f"{name}: no {'recording or speaker' if may_be_speaker else 'recording'} has this id")

    def _intern_recording(self, recording: Recording) -> Recording:
        """Return the single object, without a speaker, for this audio, so that all trials share its analysis."""
        recording = replace(recording, speaker="", side=recording.side or self._default_side)
        return self._interned_recordings.setdefault(_get_audio_key(recording), recording)

    def _resolve_ids(self, names: Iterable[str], *, may_be_speaker: bool) -> dict[str, list[Recording]]:
        recordings_by_id = {}
        error_messages = []
        for name in names:
            try:
                matches = self._resolve_id(name, may_be_speaker=may_be_speaker)
            except InputError as error:
                error_messages.append(str(error))
            else:
                recordings_by_id[name] = [self._intern_recording(recording) for recording in matches]
        raise_if_errors(truncate_errors(error_messages), f"Not found in {self._listing.directory}")
        return recordings_by_id

    def find_recordings(self, names: Iterable[str]) -> dict[str, Recording]:
        """Return the recording of each id in `names`. Raises one InputError for all unknown or ambiguous ids."""
        return {name: recording for name, [recording] in self._resolve_ids(names, may_be_speaker=False).items()}

    def find_enrolments(self, names: Iterable[str]) -> dict[str, list[Recording]]:
        """Return the recordings of each id in `names`, which may be a speaker's. Raises as `find_recordings` does."""
        return self._resolve_ids(names, may_be_speaker=True)


def _find_error(recording: Recording, rate: int) -> str:
    _, error_message = screening.load_and_validate(recording, rate)
    return error_message


def validate_recordings(recordings: Sequence[Recording], rate: int) -> None:
    """Read all `recordings` at `rate` Hz, and raise one InputError that lists each unusable one."""
    error_messages = parallel.run_tasks(_find_error, [(recording, rate) for recording in recordings], "checking")
    raise_if_errors([message for message in error_messages if message], "These recordings cannot be used")
