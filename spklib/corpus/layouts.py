"""Read a directory in each supported corpus layout. A reader returns an empty list if the layout is another."""

import os
import re
from dataclasses import replace
from pathlib import Path

from spklib import audio
from spklib._utils import decoding, parallel, stereo, tabular
from spklib.corpus import kaldi, manifest
from spklib.corpus.listing import DirectoryListing
from spklib.corpus.model import Recording, normalise_speaker_name, parse_sex
from spklib.errors import InputError

_TIMIT_PATH = re.compile(r"(?:.*/)?(?P<region>dr\d)[/-](?P<speaker>[fm][a-z]{3}\d)/(?P<name>s[aix]\d+)\.[^/]*")
_LIBRISPEECH_PATH = re.compile(r"(?:.*/)?(?P<speaker>\d+)/(?P<chapter>\d+)/(?P<name>\1-\2-\d+)\.[^/]*")
_VOXCELEB_PATH = re.compile(r"(?:.*/)?(?P<speaker>id\d{5})/(?P<name>(?P<video>[^/]+)/\d{5})\.[^/]*")
_VCTK_PATH = re.compile(r"(?:.*/)?(?P<speaker>p\d{3}|s5)/(?P<name>\1_\d{3})(?:_mic[12])?\.[^/]*")
# The speaker id and the sex in a line of SPEAKERS.TXT, and of speaker-info.txt.
_LIBRISPEECH_SPEAKER_LINE = re.compile(r"^(\d+)\s*\|\s*([FM])", re.MULTILINE)
_VCTK_SPEAKER_LINE = re.compile(r"^p?(s?\d+)\s+\d+\s+([FM])", re.MULTILINE)
_VOXCELEB_METADATA_NAMES = ("vox1_meta.csv", "vox2_meta.csv", "speakers.csv")
_COMMON_VOICE_HEADINGS = {"clientid": "speaker", "path": "path", "gender": "sex"}


def _match_audio_paths(pattern: re.Pattern, listing: DirectoryListing) -> dict[Path, re.Match]:
    matches = {path: pattern.fullmatch(path.as_posix()) for path in listing.audio_paths}
    return {path: match for path, match in matches.items() if match}


def _find_metadata_files(listing: DirectoryListing, name: str) -> list[Path]:
    """Find the files `name` in the directory, then in its two nearest ancestors, as it may hold only the audio."""
    ancestors = listing.directory.parents[:2]
    ancestor_paths = [directory / spelling for directory in ancestors for spelling in (name, name.upper())]
    return [*listing.find_files(name, max_depth=3), *filter(os.path.isfile, ancestor_paths)]


def _read_sexes(listing: DirectoryListing, file_name: str, line_pattern: re.Pattern) -> dict[str, str]:
    """Return "f" or "m" by speaker id, from the first metadata file `file_name`, if there is one."""
    paths = _find_metadata_files(listing, file_name)
    if not paths:
        return {}
    return {speaker: sex.lower() for speaker, sex in line_pattern.findall(tabular.read_text(paths[0]))}


def read_top_manifest(listing: DirectoryListing) -> list[Recording]:
    """Read the one CSV at the top of the directory that lists existing files and their speakers."""
    paths = list(filter(manifest.lists_existing_file, listing.find_files(".csv", max_depth=1)))
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise InputError(f"{listing.directory}: {names} all list recordings; pass one as the corpus")
    return manifest.read_manifest(paths[0]) if paths else []


def read_common_voice_table(path: Path) -> list[Recording]:
    """Read one of Common Voice's tables, or return no recordings if `path` is another table."""
    table = tabular.read_spreadsheet(
        path,
        headings=_COMMON_VOICE_HEADINGS,
        is_header=lambda line: {"client_id", "path"} <= set(line.cells) and path.suffix.lower() != ".csv",
        is_quoted=False,  # A sentence may hold a lone quotation mark.
        is_strict=False,
    )
    if table is None:
        return []
    clips_directory = path.with_name("clips")
    rows = zip(*map(table.get_column, ("speaker", "path", "sex")))
    return [
        Recording(speaker, name, clips_directory / name, sex=parse_sex(sex))
        for speaker, name, sex in rows
        if speaker and name
    ]


def read_common_voice(listing: DirectoryListing) -> list[Recording]:
    """Read the clips of Common Voice's validated.tsv, or else those of train.tsv, dev.tsv and test.tsv."""
    table_paths = listing.find_files(".tsv", max_depth=3)
    validated_paths = [path for path in table_paths if path.name == "validated.tsv"]
    subset_paths = [path for path in table_paths if path.stem in ("train", "dev", "test")]
    return [recording for path in validated_paths or subset_paths for recording in read_common_voice_table(path)]


def read_timit(listing: DirectoryListing) -> list[Recording]:
    """Read TIMIT's layout, DR1/FVMH0/SA1.WAV, or NLTK's, dr1-fvmh0/sa1.wav, in any letter case."""
    recordings = []
    for path in listing.audio_paths:
        match = _TIMIT_PATH.fullmatch(path.as_posix().lower())
        if match is None:
            continue
        partition = path.parents[2].name.lower()
        if partition not in ("train", "test"):
            partition = ""
        speaker = match["speaker"]
        subset = f"{partition}/{match['region']}"
        recordings.append(Recording(speaker.upper(), match["name"].upper(), path, sex=speaker[0], subset=subset))
    return recordings


def read_librispeech(listing: DirectoryListing) -> list[Recording]:
    """Read LibriSpeech's layout, SUBSET/READER/CHAPTER/FILE. A chapter is a session."""
    sexes = _read_sexes(listing, "speakers.txt", _LIBRISPEECH_SPEAKER_LINE)
    return [
        Recording(
            match["speaker"],
            match["name"],
            path,
            session=match["chapter"],
            sex=sexes.get(match["speaker"], ""),
            subset=path.parents[2].name.lower(),
        )
        for path, match in _match_audio_paths(_LIBRISPEECH_PATH, listing).items()
    ]


def read_voxceleb(listing: DirectoryListing) -> list[Recording]:
    """Read VoxCeleb's layout, id10001/VIDEO/00001.wav, at any depth. A video is a session."""
    matches = _match_audio_paths(_VOXCELEB_PATH, listing)
    if not matches:
        return []
    metadata_paths = [path for name in _VOXCELEB_METADATA_NAMES for path in _find_metadata_files(listing, name)]
    sexes = manifest.read_speaker_sexes(metadata_paths)
    return [
        Recording(match["speaker"], match["name"], path, session=match["video"], sex=sexes.get(match["speaker"], ""))
        for path, match in matches.items()
    ]


def read_vctk(listing: DirectoryListing) -> list[Recording]:
    """Read VCTK's layout, p225/p225_001_mic1.flac. Both microphones' files get one name, so they count once."""
    sexes = _read_sexes(listing, "speaker-info.txt", _VCTK_SPEAKER_LINE)
    return [
        Recording(match["speaker"], match["name"], path, sex=sexes.get(match["speaker"].lstrip("p"), ""))
        for path, match in _match_audio_paths(_VCTK_PATH, listing).items()
    ]


def _strip_audio_suffixes(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return _strip_audio_suffixes(stem) if suffix.lower() in decoding.SUFFIXES else name


def _has_same_audio(first_path: Path, second_path: Path) -> bool:
    try:
        first = audio.load(first_path, side="mix")
        second = audio.load(second_path, side="mix")
    except InputError:  # An unreadable file stays in the corpus, so that screening reports it.
        return False
    has_same_duration = abs(len(first) - len(second)) < audio.RATE // 2
    return has_same_duration and stereo.is_same_sound(first, second)


def _find_stem_collisions(paths: list[Path]) -> set[Path]:
    """Return the paths that differ from an earlier one only by their audio suffixes, but hold different audio."""
    first_paths: dict[str, Path] = {}
    pairs = []
    for path in paths:
        first_path = first_paths.setdefault(_strip_audio_suffixes(str(path)), path)
        if first_path != path:
            pairs.append((first_path, path))
    copy_flags = parallel.parallel_map(lambda pair: _has_same_audio(*pair), pairs)
    return {path for (_, path), is_copy in zip(pairs, copy_flags) if not is_copy}


def read_subdirectories(root: Path, audio_paths: list[Path]) -> list[Recording]:
    """Return a recording for each of `audio_paths` that lies in a subdirectory of `root`, which names its speaker.

    Deeper directories are sessions. A name omits the audio suffixes, so that `call.flac` and `call.wav` count once,
    unless their audio differs.
    """
    parts_by_path = {path: path.relative_to(root).parts for path in audio_paths}
    speaker_paths = [path for path, parts in parts_by_path.items() if len(parts) > 1]
    colliding_paths = _find_stem_collisions(speaker_paths)
    recordings = []
    for path in speaker_paths:
        speaker, *session_parts, file_name = parts_by_path[path]
        name = "/".join([*session_parts, file_name])
        if path not in colliding_paths:
            name = _strip_audio_suffixes(name)
        recordings.append(Recording(speaker, name, path, session="/".join(session_parts)))
    return recordings


def find_speaker_root(directory: Path, audio_paths: list[Path]) -> Path:
    """Return the directory whose subdirectories are the speakers of `audio_paths`.

    That is `directory` itself, unless all the audio is below one top directory, as in `directory/wav/SPEAKER/`.
    """
    if not audio_paths:
        return directory
    common_ancestor = Path(os.path.commonpath([path.parent.parent for path in audio_paths]))
    return common_ancestor if common_ancestor.is_relative_to(directory) else directory


def read_speaker_directories(listing: DirectoryListing) -> list[Recording]:
    """Read one subdirectory for each speaker, below any single top directory, with the sexes of a speakers.csv."""
    for path in listing.find_files(".csv", max_depth=1):
        # A manifest whose paths are all wrong raises here, because the directories need not be its speakers.
        manifest.read_manifest(path)
    root = find_speaker_root(listing.directory, listing.audio_paths)
    sexes = manifest.read_speaker_sexes(DirectoryListing(root, listing.paths).find_files("speakers.csv", max_depth=1))
    spellings: dict[str, str] = {}
    recordings = []
    for recording in sorted(read_subdirectories(root, listing.audio_paths), key=lambda recording: recording.speaker):
        key = normalise_speaker_name(recording.speaker)
        speaker = spellings.setdefault(key, recording.speaker)
        # Two directories of one speaker may hold different recordings of the same name.
        name = recording.name if speaker == recording.speaker else f"{recording.speaker}/{recording.name}"
        sex = sexes.get(key) or sexes.get(key.lstrip("0"), "")  # A spreadsheet turns 0001 into 1.
        recordings.append(replace(recording, speaker=speaker, name=name, sex=sex))
    return recordings


# The readers by layout name, in the order in which they are tried.
READERS = {
    "CSV": read_top_manifest,
    "Kaldi": kaldi.read_data_directories,
    "Common Voice": read_common_voice,
    "TIMIT": read_timit,
    "LibriSpeech": read_librispeech,
    "VoxCeleb": read_voxceleb,
    "VCTK": read_vctk,
    "speaker folders": read_speaker_directories,
}
