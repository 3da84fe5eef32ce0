"""Write features or embeddings under their recordings' ids, for other toolkits."""

import struct
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
from tqdm import tqdm

from spklib import features
from spklib._utils import files, parallel
from spklib.benchmark import lists
from spklib.benchmark.recordings import RecordingIndex, validate_recordings
from spklib.channels import CLEAN, Channel
from spklib.corpus import Recording, listing
from spklib.dsp.frames import at_rate
from spklib.engine import cache
from spklib.engine.speech import Speech
from spklib.errors import InputError
from spklib.features import Feature
from spklib.systems import Embedding, encoder, neural
from spklib.systems.backends import l2_normalise

NamedArrays = Iterable[tuple[str, np.ndarray]]
_RECORDINGS_PER_CHUNK = 256  # This bounds the number of arrays in memory.


def _write_npz(path: Path, arrays: NamedArrays, *, overwrite: bool) -> None:
    """Write `arrays` as `numpy.savez` does, but one at a time."""
    with (
        files.save_user_file(path, is_private=True, overwrite=overwrite) as temp_path,
        zipfile.ZipFile(temp_path, "w") as archive,
    ):
        for name, values in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values)


def _encode_kaldi_array(values: np.ndarray) -> bytes:
    """Return a vector or a matrix in Kaldi's binary form, as float32."""
    type_token = b"FV " if values.ndim == 1 else b"FM "
    sizes = b"".join(struct.pack("<bi", 4, size) for size in values.shape)
    return b"\0B" + type_token + sizes + values.astype("<f4").tobytes()


def _write_ark(path: Path, arrays: NamedArrays, *, overwrite: bool) -> None:
    """Write `arrays` to a Kaldi archive, and the byte offset of each to the .scp file beside it."""
    scp_lines = []
    with (
        files.save_user_file(path.with_suffix(".scp"), overwrite=overwrite) as temp_scp_path,
        files.save_user_file(path, is_private=True, overwrite=overwrite) as temp_path,
        open(temp_path, "wb") as file,
    ):
        for name, values in arrays:
            file.write(f"{name} ".encode())
            scp_lines.append(f"{name} {path.absolute()}:{file.tell()}\n")
            file.write(_encode_kaldi_array(values))
        temp_scp_path.write_text("".join(scp_lines), encoding="utf-8")


def _extract_array(what: str | Feature | Embedding, channel: Channel, recording: Recording) -> np.ndarray:
    """Return the embedding or the feature matrix of `recording` after `channel`, as float32."""
    speech = Speech((recording,), channel)
    with cache.disable_persistence():
        if isinstance(what, Embedding):
            [samples] = speech.resample(what.rate).signals()
            values = l2_normalise(what(samples))
        elif what == "embeddings":
            system = neural.load_pretrained(speech.rate)
            [embedding] = system.extract_embeddings(speech, system.adapter)
            values = l2_normalise(embedding)
        else:
            [samples] = speech.signals()
            values = features.extract(samples, what, at_rate(features.THESIS, speech.rate))
    return values.astype(np.float32)


def _extract_arrays(
    what: str | Feature | Embedding, channel: Channel, recordings: Iterable[Recording]
) -> Iterator[np.ndarray]:
    for chunk in batched(recordings, _RECORDINGS_PER_CHUNK, strict=False):
        yield from parallel.parallel_map(partial(_extract_array, what, channel), chunk)


def _validate_output_path(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in (".npz", ".ark"):
        raise InputError(f"out must end in .npz or .ark, got out={path}; change its suffix")
    written_paths = [path]
    if path.suffix.lower() == ".ark":
        if path.stem == "wav":
            raise InputError(f"{path}: its index would be a wav.scp, which lists audio; choose another name")
        written_paths.append(path.with_suffix(".scp"))
    for written_path in written_paths:
        files.require_writable(written_path)
        if not overwrite:
            files.raise_if_exists(written_path)


def export(
    audio: Path | str,
    out: Path | str,
    what: str | Feature | Embedding = "embeddings",
    channel: Channel = CLEAN,
    side: str | None = None,
    *,
    overwrite: bool = False,
) -> list[str]:
    """Write a float32 array for each recording below `audio`, to a file that only its owner may read.

    Parameters
    ----------
    audio : Path or str
        A directory of recordings, or of Kaldi data directories.
    out : Path or str
        An .npz file, or a Kaldi .ark file, which gets an .scp file beside it.
    what : str, Feature or Embedding, optional
        "embeddings" gives the unit vector that `neural` computes for a test, shape (192,), and an Embedding its own
        unit vector, before any back end. A feature or its name gives the result of `features.extract`.
    channel : Channel, optional
        The channel that each recording passes through first.
    side : {"left", "right", "mix"}, optional
        The side to read, unless Kaldi's entry names one. It is required for a call with two different sides.
    overwrite : bool, optional
        Whether existing files may be replaced.

    Returns
    -------
    list of str
        The ids: Kaldi's utterance ids, or else the paths relative to `audio`.

    Raises
    ------
    InputError
        If `out` cannot be written, or `audio` holds no recording or an unusable one.
    """
    out = Path(out).expanduser()
    _validate_output_path(out, overwrite=overwrite)
    if what == "embeddings":
        encoder.get_version()  # A missing encoder raises now, before any audio is read.
    elif not isinstance(what, Embedding):
        what = features.get_feature(what)

    index = RecordingIndex(audio, side)
    ids = index.ids
    if not ids:
        raise InputError(f"{audio}: holds no audio; data/README.md lists the formats")
    listing.log_skipped_files(index.skipped_files)
    is_kaldi_archive = out.suffix.lower() == ".ark"
    if is_kaldi_archive:
        lists.require_kaldi_ids(ids)
    recordings = list(index.find_recordings(ids).values())
    validate_recordings(recordings, channel.rate)

    arrays = tqdm(_extract_arrays(what, channel, recordings), "exporting", len(ids), delay=1, unit="recording")
    write_arrays = _write_ark if is_kaldi_archive else _write_npz
    write_arrays(out, zip(ids, arrays, strict=True), overwrite=overwrite)
    return ids
