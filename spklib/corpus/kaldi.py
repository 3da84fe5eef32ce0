"""Read Kaldi data directories: wav.scp, and optionally segments, utt2spk and spk2gender. No command is executed."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from spklib._utils import tabular
from spklib.corpus.listing import DirectoryListing
from spklib.corpus.model import Recording, parse_sex
from spklib.errors import InputError, raise_if_errors, truncate_errors

# The commands of Kaldi's recipes that only decode a file. That file is read directly.
_DECODE_COMMAND = re.compile(
    r"(?:\S*/)?(?:sph2pipe(?: +-f +(?:wav|rif)| +-p| +-c +(?P<channel>[12]))*|flac(?: +-[cds]+)+) +(?P<path>\S+) *\|"
)
_SPH2PIPE_SIDES = {"1": "left", "2": "right"}
_SEGMENT_ENTRY = re.compile(
    r"(?P<recording>\S+)\s+(?P<start>\d*\.?\d+)\s+(?P<end>\d*\.?\d+|-1(?:\.0*)?)(?:\s+(?P<channel>[01]))?"
)
_SEGMENT_SIDES = {"0": "left", "1": "right"}
_ERROR_HEADING = "The Kaldi data directory cannot be read"
# Kaldi's LibriSpeech recipe names each chapter as a speaker, READER-CHAPTER, with or without a prefix.
_LIBRISPEECH_CHAPTER = re.compile(r"(?:lbi-)?(\d+)[-_](\d+)")
_MAPPING_HEADINGS = tabular.index_headings(
    {
        "id": "id utt uttid utterance utteranceid segment segmentid recording path file filename",
        "speaker": "speaker speakerid spk spkid",
        "sex": "sex gender",
    }
)


def _build_mapping(path: Path, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return `pairs` as a dict, and raise InputError if a key has two values."""
    mapping: dict[str, str] = {}
    for key, value in pairs:
        if mapping.setdefault(key, value) != value:
            raise InputError(f"{path}: {key} is listed twice, as {mapping[key]!r} and as {value!r}; delete one line")
    return mapping


def _read_entries(path: Path) -> dict[str, str]:
    """Map the first word of each line of wav.scp or segments to the rest, which may be a command."""
    rows = [line.strip().split(None, 1) for line in tabular.read_text(path).splitlines()]
    return _build_mapping(path, ((row[0], "".join(row[1:])) for row in rows if row))


def read_mapping(path: Path, *, key_name: str = "id", value_name: str = "speaker") -> dict[str, str]:
    """Read a file such as utt2spk: two columns, or any table whose header names `key_name` and `value_name`."""
    table = tabular.read_table(
        path, headings=_MAPPING_HEADINGS, is_header=lambda line: {key_name, value_name} <= set(line.names)
    )
    if not table.line_numbers:
        return {}
    columns = [table.get_column(key_name), table.get_column(value_name)] if table.headings else table.columns
    if len(columns) != 2:
        raise InputError(f"{path}: has {len(columns)} fields a line; give lines of `{key_name} {value_name}`")
    pairs = ((key, value) for key, value in zip(*columns) if value and not tabular.COMMENT_PATTERN.match(key))
    return _build_mapping(path, pairs)


def _parse_wav_scp_entry(wav_scp_path: Path, name: str, entry: str) -> Recording:
    """Return the recording of one line of wav.scp, without a speaker."""
    side = None
    command_match = _DECODE_COMMAND.fullmatch(entry)
    if command_match:
        side = _SPH2PIPE_SIDES.get(command_match["channel"])
        entry = command_match["path"]
    elif entry.endswith("|") or entry.startswith("|"):
        raise InputError(f"{wav_scp_path}: {name} is a command, and commands are never run; list an audio file")
    # A relative path starts at the recipe's root, which is an ancestor of wav.scp or the working directory.
    for directory in (*wav_scp_path.absolute().parents[:4], Path.cwd()):
        path = directory / entry.replace("\\", "/")
        if os.path.isfile(path):
            return Recording("", name, path, side=side)
    raise InputError(f"{wav_scp_path}: {name} names {entry}, which does not exist; correct the path")


def _parse_segments_entry(
    segments_path: Path, name: str, entry: str, recordings: Mapping[str, Recording | None]
) -> Recording | None:
    """Return the segment of one line of `segments`, or None if its entry in `recordings` is None.

    A negative end is the end of the file, and an optional channel field selects the side. Raises InputError if the
    line is malformed or names an unknown recording.
    """
    match = _SEGMENT_ENTRY.fullmatch(entry)
    if match is None:
        raise InputError(f"{segments_path}: {name} must have a recording, a start and an end in seconds, got {entry!r}")
    start_s = float(match["start"])
    end_s = float(match["end"])
    if end_s < 0:  # Kaldi writes -1 for the end of the file.
        end_s = math.inf
    if end_s <= start_s:
        raise InputError(f"{segments_path}: {name} starts at {start_s:g} s and ends at {end_s:g} s; give a later end")
    recording_name = match["recording"]
    if recording_name not in recordings:
        raise InputError(f"{segments_path}: {name} refers to {recording_name}, which is not in wav.scp; add it there")
    recording = recordings[recording_name]
    if recording is None:
        return None
    side = _SEGMENT_SIDES.get(match["channel"], recording.side)
    return replace(recording, name=name, session=recording.name, span=(start_s, end_s), side=side)


def _parse_entries(
    path: Path, parse_entry: Callable[[Path, str, str], Recording | None]
) -> tuple[dict[str, Recording | None], list[str]]:
    """Return the recording of each line of `path` by its id, None for an invalid line, and those lines' errors."""
    recordings: dict[str, Recording | None] = {}
    errors = []
    for name, entry in _read_entries(path).items():
        try:
            recordings[name] = parse_entry(path, name, entry)
        except InputError as error:
            recordings[name] = None
            errors.append(str(error))
    return recordings, errors


def read_utterances(wav_scp_path: Path) -> list[Recording]:
    """Read the utterances of one Kaldi data directory.

    Parameters
    ----------
    wav_scp_path : Path
        The directory's wav.scp.

    Returns
    -------
    list of Recording
        One for each line of `segments`, or of wav.scp if there is no such file. The speaker is "" for an utterance
        that utt2spk does not list.

    Raises
    ------
    InputError
        If lines are malformed, are commands, or refer to a missing file or id. The message lists the first 20.
    """
    utterances, errors = _parse_entries(wav_scp_path, _parse_wav_scp_entry)
    segments_path = wav_scp_path.with_name("segments")
    if segments_path.exists():
        parse_segment = partial(_parse_segments_entry, recordings=utterances)
        utterances, segment_errors = _parse_entries(segments_path, parse_segment)
        errors += segment_errors
    utt2spk_path = wav_scp_path.with_name("utt2spk")
    spk2gender_path = wav_scp_path.with_name("spk2gender")
    speakers = read_mapping(utt2spk_path) if utt2spk_path.is_file() else {}
    sexes = read_mapping(spk2gender_path, key_name="speaker", value_name="sex") if spk2gender_path.is_file() else {}
    errors += [
        f"{wav_scp_path}: {name} is only in utt2spk; add or delete it" for name in speakers if name not in utterances
    ]
    raise_if_errors(truncate_errors(errors), _ERROR_HEADING)
    recordings = []
    for name, recording in utterances.items():
        if recording:
            speaker = speakers.get(name, "")
            recordings.append(replace(recording, speaker=speaker, sex=parse_sex(sexes.get(speaker, ""))))
    return recordings


def find_wav_scp_files(listing: DirectoryListing) -> list[Path]:
    """Return the wav.scp of each data directory, such as train and test, at most two levels below the listed one."""
    return listing.find_files("wav.scp", max_depth=3)


def _assign_chapter_to_reader(recording: Recording) -> Recording:
    """Return a LibriSpeech `recording` with its reader as the speaker and its chapter as the session."""
    match = _LIBRISPEECH_CHAPTER.fullmatch(recording.speaker)
    if match is None or recording.path is None:
        return recording
    reader, chapter = match.groups()
    is_in_chapter_directory = recording.path.parent.parts[-2:] == (reader, chapter)
    is_named_librispeech = recording.speaker.startswith("lbi-") or "librispeech" in str(recording.path).lower()
    if is_in_chapter_directory or is_named_librispeech:
        return replace(recording, speaker=reader, session=chapter)
    return recording


def read_data_directories(listing: DirectoryListing) -> list[Recording]:
    """Read the utterances of all the data directories in `listing`. Raises InputError if one has no speaker."""
    recordings = []
    errors = []
    for wav_scp_path in find_wav_scp_files(listing):
        for recording in read_utterances(wav_scp_path):
            if not recording.speaker:
                errors.append(f"{wav_scp_path}: {recording.name} has no speaker; add it to utt2spk")
            recordings.append(_assign_chapter_to_reader(recording))
    raise_if_errors(truncate_errors(errors), _ERROR_HEADING)
    return recordings
