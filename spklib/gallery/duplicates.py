"""Tell which calls repeat an enrolled recording, or each other."""

from collections.abc import Mapping, Sequence

from spklib.corpus.model import normalise_speaker_name
from spklib.dsp import fingerprint
from spklib.gallery.contents import EnrolledRecording
from spklib.gallery.segmentation import ScreenedCall


def remove_duplicates(
    calls: Sequence[ScreenedCall], enrolled: Mapping[str, EnrolledRecording], *, may_be_enrolled: bool
) -> tuple[list[ScreenedCall], list[str]]:
    """Return the `calls` whose audio is new, and an error message for each copy that cannot simply be left out.

    A copy under another speaker's name is an error. So is any copy of an `enrolled` recording, unless
    `may_be_enrolled`. Recordings match by fingerprint, or by digest where a gallery's file holds no fingerprint.
    """
    recordings = list(enrolled.values())
    index_by_digest = {digest: index for index, digest in enumerate(enrolled)}
    fingerprints = [recording.fingerprint for recording in recordings] + [call.fingerprint for call in calls]
    original_indices = fingerprint.find_originals(fingerprints, reference_count=len(recordings))

    new_calls = []
    error_messages = []
    for index, screened in enumerate(calls, start=len(recordings)):
        call = screened.call
        original_index = index_by_digest.setdefault(screened.digest, original_indices[index])
        if original_index == index:
            new_calls.append(screened)
            continue
        is_enrolled = original_index < len(recordings)
        if is_enrolled:
            original_name = recordings[original_index].speaker_name
            description = f"already enrolled as {original_name}"
        else:
            original_call = calls[original_index - len(recordings)].call
            original_name = original_call.speaker_name
            description = f"the same audio as {original_call}, of {original_name}"
        if is_enrolled and not may_be_enrolled:
            error_messages.append(
                f"{call}: is enrolled, as {original_name}, so it would score too well; use other calls"
            )
        elif normalise_speaker_name(original_name) != normalise_speaker_name(call.speaker_name):
            error_messages.append(f"{call.speaker_name}, {call}: {description}; remove one")
    return new_calls, error_messages
