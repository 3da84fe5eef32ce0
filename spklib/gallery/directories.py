"""Find the calls in a directory that has a subdirectory for each speaker."""

import re
from collections.abc import Collection
from pathlib import Path

from spklib.corpus import layouts, listing, sources
from spklib.corpus.model import normalise_speaker_name
from spklib.errors import InputError, raise_if_errors
from spklib.gallery.segmentation import Call

# Directory names that describe the content or a session, and so are not a speaker's.
_CONTAINER_NAME = re.compile(
    r"(wav|flac|mp3|sph|audio|data|recording|call|speaker)s?([-_]?\d+k(hz)?)?|(train|test|(?-i:dev))(-(clean|other).*)?",
    re.IGNORECASE,
)
_SESSION_NAME = re.compile(r"(day|session|call|take)[-_ ]?\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)


def _list_subdirectories(root: Path, audio_paths: list[Path]) -> list[str]:
    """Return the sorted names of the subdirectories of `root` that hold `audio_paths`."""
    return sorted({path.relative_to(root).parts[0] for path in audio_paths if path.parent != root})


def _select_speaker_root(directory: Path, audio_paths: list[Path], enrolled_keys: Collection[str]) -> Path:
    """Return the directory whose subdirectories are the speakers.

    `top/wav/SPEAKER/` and `top/SPEAKER/SESSION/` have the same shape when `top` has a single subdirectory. The names
    decide between them, and an InputError is raised if they cannot.
    """
    deepest_root = layouts.find_speaker_root(directory, audio_paths)
    root = directory
    for name in deepest_root.relative_to(directory).parts:
        if normalise_speaker_name(name) in enrolled_keys:
            return root
        child_names = _list_subdirectories(root / name, audio_paths)
        if all(map(_SESSION_NAME.fullmatch, child_names)):
            return root
        are_children_enrolled = all(normalise_speaker_name(child) in enrolled_keys for child in child_names)
        if not (are_children_enrolled or _CONTAINER_NAME.fullmatch(name)):
            raise InputError(
                f"{root / name}: could be one speaker, or hold the speakers {', '.join(child_names[:3])}. For several "
                f"speakers pass {root / name} itself; to enrol it as one, also set name (--name)"
            )
        root = root / name
    return root


def find_labelled_calls(directory: Path, side: str | None, enrolled_keys: Collection[str]) -> list[Call]:
    """Return the calls below `directory`, each labelled with the name of its speaker's subdirectory.

    `enrolled_keys` holds the normalised names of the enrolled speakers.
    """
    directory_listing = listing.DirectoryListing.scan(directory)
    audio_paths = directory_listing.audio_paths
    if not audio_paths:
        raise InputError(f"{directory}: holds no audio; give each speaker a subdirectory of recordings")
    root = _select_speaker_root(directory, audio_paths, enrolled_keys)
    names = _list_subdirectories(root, audio_paths)
    error_messages = [f"{path}: move it into its speaker's subdirectory" for path in audio_paths if path.parent == root]
    if all(_CONTAINER_NAME.fullmatch(name) and normalise_speaker_name(name) not in enrolled_keys for name in names):
        hint = "pass the directory that has a subdirectory for each speaker, or set name (--name) for one speaker"
        error_messages += [f"{root / name}: {name!r} is not a speaker's name; {hint}" for name in names]
    raise_if_errors(error_messages, str(directory))

    corpus = sources.build_corpus(
        root.name, "speaker folders", layouts.read_subdirectories(root, audio_paths), directory_listing
    )
    empty_paths = [str(path) for path in sorted(root.glob("[!.]*")) if path.is_dir() and path.name not in names]
    listing.log_skipped_files(
        corpus.skipped | dict.fromkeys(empty_paths, "holds no audio, so no speaker has this name")
    )
    return [
        Call(recording.path, side, speaker_name=recording.speaker) for recording in corpus.recordings if recording.path
    ]
