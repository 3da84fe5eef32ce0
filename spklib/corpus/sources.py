"""Build a Corpus from a name, a directory or a table."""

import re
import unicodedata
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from spklib import demo
from spklib.corpus import downloads, layouts, manifest
from spklib.corpus.listing import DirectoryListing
from spklib.corpus.model import Corpus, Recording, Speaker
from spklib.corpus.splits import UTTERANCE_COUNT
from spklib.errors import InputError

_DEMO_PATTERN = re.compile(r"demo(?::(?P<speaker_count>[1-9]\d*))?")
_DEMO_SPEAKER_COUNT = 44
_DEMO_SESSION_VOICES = range(100_000, 100_016)  # These are disjoint from the voices of any practical "demo:N".


def find_corpus(source: str | Path, side: str | None = None) -> Corpus:
    """List the speakers and recordings of a corpus in any of the layouts of data/README.md.

    Parameters
    ----------
    source : str or Path
        A directory, a table, or a name. "demo" is 44 synthetic voices, "demo:N" is N of them, and "demo-sessions" is
        16 others in two sessions. A key of `downloads.DOWNLOADS` is downloaded, unless a path of that name exists.
    side : {"left", "right", "mix"}, optional
        The side of stereo files, where the corpus does not specify one.

    Returns
    -------
    Corpus

    Raises
    ------
    InputError
        If `source` does not exist, has no known layout, or has a malformed table, or if its download fails.

    Examples
    --------
    >>> corpus = find_corpus("demo:3")
    >>> [speaker.name for speaker in corpus.speakers], len(corpus.recordings)
    (['voice00', 'voice01', 'voice02'], 30)
    """
    demo_match = _DEMO_PATTERN.fullmatch(str(source))
    if demo_match:
        speaker_count = int(demo_match["speaker_count"] or _DEMO_SPEAKER_COUNT)
        return _build_synthetic_corpus(str(source).replace(":", "-"), range(speaker_count), session_count=1)
    if source == "demo-sessions":
        return _build_synthetic_corpus("demo-sessions", _DEMO_SESSION_VOICES, session_count=2)
    path = Path(source).expanduser().resolve()
    if source in downloads.DOWNLOADS and not path.exists():
        path = downloads.download_corpus(str(source))
    if path.is_file():
        return _read_table(path, side)
    if path.is_dir():
        return _read_directory(path, side)
    raise InputError(f"corpus={str(source)!r}: there is no {path}; pass demo, speechocean762, a directory or a CSV")


def _read_table(path: Path, side: str | None) -> Corpus:
    recordings = layouts.read_common_voice_table(path)
    if recordings:
        return build_corpus(f"{path.parent.name}-{path.stem}", "Common Voice", recordings, None, side)
    recordings = manifest.read_manifest(path)
    if recordings:
        return build_corpus(path.stem, "CSV", recordings, None, side)
    raise InputError(f"{path}: has no rows under columns named path and speaker; pass such a CSV, or a directory")


def _read_directory(directory: Path, side: str | None) -> Corpus:
    listing = DirectoryListing.scan(directory)
    for layout, read_recordings in layouts.READERS.items():
        recordings = read_recordings(listing)
        if recordings:
            return build_corpus(directory.name, layout, recordings, listing, side)
    raise InputError(f"{directory}: no speakers found; give each speaker a subdirectory, as data/README.md shows")


def build_corpus(
    name: str, layout: str, recordings: list[Recording], listing: DirectoryListing | None, side: str | None = None
) -> Corpus:
    """Group `recordings` by speaker, and record the reason for each file that is not used.

    Parameters
    ----------
    name, layout : str
        The attributes of the corpus.
    recordings : list of Recording
        The candidates. Of those with the same speaker and name, the first is used. Missing files are skipped.
    listing : DirectoryListing or None
        The scanned directory, whose other audio files are reported as skipped.
    side : str, optional
        The default for each recording's `side`.

    Returns
    -------
    Corpus
    """
    skipped: dict[str, str] = {}
    if listing:
        skipped = dict.fromkeys(map(str, listing.audio_paths), f"has no speaker in this {layout} layout")
        if layout == "speaker folders":
            skipped |= listing.non_audio_reasons
    recordings_by_key: dict[tuple[str, str], Recording] = {}
    for recording in recordings:
        # A path in `skipped` has been seen already, which saves a system call for each file.
        if str(recording.path) not in skipped and recording.path and not recording.path.is_file():
            skipped[str(recording.path)] = "is listed, but does not exist"
            continue
        speaker_name = unicodedata.normalize("NFC", recording.speaker)
        key = (speaker_name, unicodedata.normalize("NFC", recording.name))
        if key in recordings_by_key:
            skipped[str(recording.path)] = f"the same utterance as {recordings_by_key[key]}, counted once"
        else:
            recordings_by_key[key] = replace(recording, speaker=speaker_name, side=recording.side or side)
    for recording in recordings_by_key.values():
        skipped.pop(str(recording.path), None)
    sorted_keys = sorted(recordings_by_key, key=lambda key: (key[0], key[1].casefold(), key[1]))
    groups = groupby((recordings_by_key[key] for key in sorted_keys), lambda recording: recording.speaker)
    speakers = tuple(Speaker(speaker_name, tuple(group)) for speaker_name, group in groups)
    return Corpus(name, layout, speakers, skipped, listing.directory if listing else None)


def _build_synthetic_speaker(voice: int, session_count: int) -> Speaker:
    name = f"voice{voice:02}"
    sex = demo.get_sex(voice)
    recordings = []
    for number in range(UTTERANCE_COUNT):
        session = number * session_count // UTTERANCE_COUNT
        recordings.append(
            Recording(name, f"{name}-{number}", session=str(session), sex=sex, demo_arguments=(voice, number, session))
        )
    return Speaker(name, tuple(recordings))


def _build_synthetic_corpus(name: str, voices: range, *, session_count: int) -> Corpus:
    return Corpus(name, "synthetic", tuple(_build_synthetic_speaker(voice, session_count) for voice in voices))
