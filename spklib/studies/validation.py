"""Find everything about a run's corpora that would stop it, before any long work."""

from collections.abc import Iterable

from spklib import corpus, features
from spklib.corpus import Recording, Speaker
from spklib.engine import screening
from spklib.errors import is_available
from spklib.studies import builtin_systems
from spklib.studies.setup import Setup
from spklib.systems import Neural


def _list_recordings(speakers: Iterable[Speaker]) -> list[Recording]:
    return [recording for speaker in speakers for recording in speaker.recordings]


def _find_recording_errors(speakers: Iterable[Speaker]) -> list[str]:
    _, messages = screening.screen_recordings(_list_recordings(speakers))
    return messages


def _find_oversized_models(setup: Setup, *, includes_sweep: bool) -> list[str]:
    """Return an error message for each parameter that asks for more mixtures than the background has speech frames."""
    settings = setup.settings
    summaries, _ = setup.screening_result
    models = [
        ("mixtures", settings.mismatch_mixtures, setup.mismatch_split),
        ("mixtures", settings.mixtures, setup.split),
    ]
    if includes_sweep:
        models.append(("sweep_mixtures", max(settings.sweep_mixtures), setup.split))
    front = settings.front
    messages = {}
    for parameter, mixture_count, split in models:
        recordings = [recording for recording in _list_recordings(split.background) if recording in summaries]
        frame_count = sum(features.is_speech(summaries[recording].levels_db, front).sum() for recording in recordings)
        if mixture_count > frame_count:
            messages[parameter] = (
                f"{parameter}={mixture_count}: more mixtures than the background speakers' {frame_count} frames; "
                "lower it, or add speech"
            )
    return list(messages.values())


def find_input_errors(setup: Setup, *, includes_sweep: bool = True) -> list[str]:
    """Return a message for each unusable recording, too small a corpus or impossible parameter."""
    settings = setup.settings
    usable_speakers, exclusions = corpus.splits.select_usable_speakers(setup.corpus, settings.are_sessions_apart)
    count_errors = corpus.splits.describe_too_few_speakers(usable_speakers, exclusions)
    if count_errors:
        speakers = [
            Speaker(speaker.name, speaker.recordings[: corpus.UTTERANCE_COUNT]) for speaker in setup.corpus.speakers
        ]
        return count_errors + _find_recording_errors(speakers)
    messages = [*setup.screening_result[1], *_find_recording_errors(setup.readers)]
    messages += _find_oversized_models(setup, includes_sweep=includes_sweep)
    if setup.recording:
        messages += [f"recording={message}" for message in screening.screen_recordings([setup.recording])[1]]
    for folds in setup.folds.values():
        fold_messages = _find_recording_errors(speaker for fold in folds for speaker in fold.speakers)
        messages += [message for message in fold_messages if message not in messages]
    if is_available(lambda: builtin_systems.require_encoder_requested(settings)):
        is_available(Neural().require_available)  # raises InputError for a file that holds another network
    is_wideband_requested = settings.rate == 16000 or settings.wideband_corpus
    if not messages and is_wideband_requested and not setup.has_wideband:
        messages.append(
            f"{setup.wideband.corpus.name} does not hold 16 kHz speech throughout; nothing is upsampled, "
            "so give a 16 kHz corpus as wideband_corpus, or leave rate out"
        )
    return messages
