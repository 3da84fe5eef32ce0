"""Read a call, separate its sides, and extract the speech of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from spklib import audio
from spklib._utils import parallel
from spklib.corpus import Recording
from spklib.dsp import fingerprint, vad
from spklib.engine.speech import Speech
from spklib.errors import InputError

AudioSource = np.ndarray | Path | str
_MAX_RETAINED_BYTES = 2**28  # Of speech kept after screening. A call above its equal part is read again.


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a call, named "mix", "left" or "right": all its `samples`, and the `speech_samples` among them."""

    name: str
    samples: np.ndarray
    speech_samples: np.ndarray


@dataclass(frozen=True, eq=False)
class Call:
    """A file or an array that has not been read yet.

    `side` applies to a file, where None keeps two different sides apart. `rate` applies to an array. `speaker_name`
    is the user's label, if there is one.
    """

    source: AudioSource
    side: str | None = None
    rate: int = audio.RATE
    speaker_name: str = ""

    def __str__(self) -> str:
        return "the audio" if isinstance(self.source, np.ndarray) else str(self.source)

    def _load_signals(self) -> dict[str, np.ndarray]:
        """Return the samples by side. A requested side comes with the opposite one, which reveals its echo."""
        if isinstance(self.source, np.ndarray):
            if not isinstance(self.rate, Real) or not self.rate >= audio.RATE or self.rate % 1:
                raise InputError(f"rate must be a whole number of Hz, {audio.RATE} or more, got rate={self.rate!r}")
            return {"mix": audio.convert_samples(audio.validate_audio(self.source), int(self.rate))}
        if self.side in ("left", "right"):
            with_opposite_side = _load_two_sides(self.source)
            if with_opposite_side:
                return with_opposite_side
        return audio.load_sides(self.source, side=self.side)

    def read_sides(self) -> list[Side]:
        """Return each side that holds speech. Raises InputError if none does."""
        signals = self._load_signals()
        side_names = [self.side] if self.side in signals else list(signals)
        sides = []
        for name in side_names:
            samples = signals[name]
            error_message = audio.describe_unusable_audio(samples)
            if error_message:
                raise InputError(f"{self}: {error_message}")
            opposite = [signals[other_name] for other_name in signals if other_name != name]
            echo_free = vad.remove_echo(samples, opposite[0]) if opposite else samples
            if len(echo_free) < audio.MIN_DURATION_S * audio.RATE:
                continue
            speech_samples = vad.extract_speech(echo_free)
            if len(speech_samples):
                sides.append(Side(name, samples, speech_samples))
        if not sides:
            raise InputError(f"{self}: holds no speech, only noise, tones or clicks; use another recording or side")
        return sides

    def read_single_side(self) -> Side:
        """Return the side that holds speech. Raises InputError if two do."""
        side, *other_sides = self.read_sides()
        if other_sides:
            raise InputError(f"{self}: holds two different sides of a call; set side (--side) to left, right or mix")
        return side


def _load_two_sides(path: Path | str) -> dict[str, np.ndarray]:
    """Return "left" and "right" if the file at `path` holds exactly two different sides, or else an empty dict."""
    try:
        signals = audio.load_sides(path)
    except InputError:  # It has more channels, or a fault that reading the requested side reports too.
        return {}
    return signals if len(signals) == 2 else {}


@dataclass(frozen=True, eq=False)
class ScreenedCall:
    """A usable `call` of one speaker, with the digest and the fingerprint of its samples."""

    call: Call
    digest: str
    fingerprint: np.ndarray
    retained_speech: np.ndarray | None

    def load_speech(self) -> np.ndarray:
        """Return the speech samples, which are read again if they were not retained."""
        return self.call.read_single_side().speech_samples if self.retained_speech is None else self.retained_speech


def screen_calls(calls: Sequence[Call]) -> tuple[list[ScreenedCall], list[str]]:
    """Return the usable `calls`, and an error message for each of the others."""

    def screen_call(call: Call) -> ScreenedCall | str:
        try:
            side = call.read_single_side()
        except InputError as error:
            return str(error)
        digest = Recording("", "", samples=side.samples).digest
        retained_speech = side.speech_samples if side.speech_samples.nbytes * len(calls) < _MAX_RETAINED_BYTES else None
        return ScreenedCall(call, digest, fingerprint.compute_fingerprint(side.samples), retained_speech)

    results = parallel.parallel_map(screen_call, calls)
    usable_calls = [result for result in results if isinstance(result, ScreenedCall)]
    return usable_calls, [result for result in results if isinstance(result, str)]


def wrap_speech(speech_samples: np.ndarray, call: Call, rate: int) -> Speech:
    """Return the `speech_samples` of `call`, at 8 kHz, as the input of a system that runs at `rate` Hz."""
    return Speech((Recording(call.speaker_name, str(call), samples=speech_samples),)).resample(rate)
