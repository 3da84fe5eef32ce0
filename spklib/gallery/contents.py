"""What a gallery holds, and how it is merged with what a file holds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from spklib.corpus.model import normalise_speaker_name
from spklib.engine.system import People, System
from spklib.errors import InputError
from spklib.gallery.calibration import Calibration


@dataclass(frozen=True, eq=False)
class EnrolledRecording:
    """The speaker and the fingerprint of a recording. The fingerprint is empty if it came from format 1 or 2."""

    speaker_name: str
    fingerprint: np.ndarray


@dataclass(frozen=True)
class Snapshot:
    """A gallery's state at one time: its calibration, and the (normalised speaker name, digest) of each recording."""

    calibration: Calibration | None
    entries: set[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Contents:
    """All that a gallery's file holds. The keys of `recordings` are the SHA-256 digests of their samples."""

    system: System
    calibration: Calibration | None
    speakers: People
    recordings: dict[str, EnrolledRecording]

    def take_snapshot(self) -> Snapshot:
        """Return the current state, against which a later merge detects changes."""
        entries = {(normalise_speaker_name(entry.speaker_name), digest) for digest, entry in self.recordings.items()}
        return Snapshot(self.calibration, entries)

    def select_speakers(self, names: Iterable[str]) -> Contents:
        """Return these contents with only the speakers of `names`, in that order."""
        summaries = {name: self.speakers.summaries[name] for name in names}
        recordings = {digest: entry for digest, entry in self.recordings.items() if entry.speaker_name in summaries}
        return replace(self, speakers=People(summaries), recordings=recordings)


def _find_changes_in_file(local: Contents, stored: Contents, base: Snapshot) -> set[str]:
    """Return the normalised names of the speakers whose recordings changed in `stored`, and not in `local`.

    Raises InputError if both changed one speaker's recordings, because a summed model cannot be taken apart.
    """
    local_entries = local.take_snapshot().entries
    stored_entries = stored.take_snapshot().entries
    differences = local_entries ^ stored_entries
    changed_locally = {key for key, _ in differences & (local_entries ^ base.entries)}
    changed_in_file = {key for key, _ in differences & (stored_entries ^ base.entries)}
    conflicts = changed_locally & changed_in_file
    if conflicts:
        raise InputError(f"it and this gallery have each changed the recordings of {sorted(conflicts)}")
    return changed_in_file


def merge_contents(local: Contents, stored: Contents, base: Snapshot, *, has_same_system: bool) -> Contents:
    """Return the three-way merge of a gallery and the file that it is about to replace.

    Parameters
    ----------
    local, stored : Contents
        Of the gallery, and of the file.
    base : Snapshot
        The gallery's state when it last loaded or saved that file.
    has_same_system : bool
        Whether both use the same models, without which their speakers and calibrations cannot be combined.

    Raises
    ------
    InputError
        If a merge would lose a recording, or enrol one under two names.
    """
    file_keys = _find_changes_in_file(local, stored, base)
    local_names = list(local.speakers.summaries)
    stored_names = list(stored.speakers.summaries)
    from_local = local.select_speakers(name for name in local_names if normalise_speaker_name(name) not in file_keys)
    from_stored = stored.select_speakers(name for name in stored_names if normalise_speaker_name(name) in file_keys)

    if from_stored.speakers.summaries and not has_same_system:
        name = next(iter(from_stored.speakers.summaries))
        raise InputError(f"it has speech of {name!r} that this gallery lacks, enrolled with other models")
    for digest, recording in from_local.recordings.items():
        if digest in from_stored.recordings:
            stored_name = from_stored.recordings[digest].speaker_name
            raise InputError(f"it has a recording of {recording.speaker_name!r} under the name {stored_name!r}")

    summaries = from_local.speakers.summaries | from_stored.speakers.summaries
    speakers = People({name: summaries[name] for name in stored_names + local_names if name in summaries})
    keeps_stored_calibration = has_same_system and local.calibration == base.calibration
    calibration = stored.calibration if keeps_stored_calibration else local.calibration
    return Contents(local.system, calibration, speakers, from_local.recordings | from_stored.recordings)
