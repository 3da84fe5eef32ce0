"""A gallery's file: a NumPy archive of plain arrays and a JSON header (docs/recogniser.md).

Every stored key is spelt out here, so renaming an attribute cannot change the file. A new key needs a new FORMAT, a
migration, and a fixture in tests/data.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock

from spklib import audio, codecs, gmm
from spklib._utils import files
from spklib.channels import Channel
from spklib.engine.system import People, System
from spklib.errors import InputError
from spklib.gallery import onnx_storage
from spklib.gallery.calibration import Calibration
from spklib.gallery.contents import Contents, EnrolledRecording, Snapshot, merge_contents
from spklib.systems.backends import Projection
from spklib.systems.embedding import Embedding
from spklib.systems.neural import Adapter, Neural
from spklib.systems.onnx_embedding import OnnxExtractor
from spklib.systems.robust import Robust
from spklib.systems.subsystems import SUBSYSTEM_CLASSES, SubsystemConfig

FORMAT = 3
Header = dict[str, Any]
Arrays = dict[str, Any]

# Each map goes from a key in the file to an attribute in memory.
CALIBRATION_KEYS = {"slope": "slope", "offset": "offset", "usual": "prior_cohort_level", "softness": "temperature"}
_ROBUST_KEYS = {
    "calibrated": "calibrated",
    "normalised": "is_normalised",
    "slope": "slope",
    "offset": "offset",
    "credit": "credit",
}
_CONFIG_KEYS = {
    "kind": "kind",
    "view": "stream_name",
    "mixtures": "mixtures",
    "rooms": "uses_reverberation",
    "prosody": "uses_prosody",
    "whitening": "uses_wccn",
    "centred": "uses_cmn",
    "pauses_only": "is_nonspeech_only",
}
_UBM_KEYS = {"ubm.weights": "weights", "ubm.means": "means", "ubm.variances": "variances"}
_SUBSYSTEM_KEYS = {
    "gmm": {"cohort": "cohort"},
    "supervector": {"centre": "centre", "directions": "directions", "damping": "damping", "cohort": "cohort"},
}
_WCCN_KEYS = {"centre": "centre", "matrix": "matrix"}

# Format 1 had no cohort normalisation. These are the values that release 0.2.0 ships for `robust`, whose scores have
# the same scale. They stay fixed, so that an old file's scores do not change with a later release.
_FORMAT_1_CALIBRATION = {"slope": 0.732, "offset": -4.143, "usual": 2.615, "softness": 4.808}


def encode_attributes(instance: object, keys: Mapping[str, str], *, prefix: str = "") -> dict[str, Any]:
    """Return the attributes of `instance` that `keys` lists, each under `prefix` and its stored key."""
    return {prefix + key: getattr(instance, attribute) for key, attribute in keys.items()}


def decode_attributes(stored: Mapping[str, Any], keys: Mapping[str, str], *, prefix: str = "") -> dict[str, Any]:
    """Return the keyword arguments that rebuild the instance from which `encode_attributes` made `stored`."""
    return {attribute: stored[prefix + key] for key, attribute in keys.items()}


def _encode_robust(system: Robust) -> tuple[Header, Arrays]:
    header = encode_attributes(system, _ROBUST_KEYS)
    header["recipes"] = [encode_attributes(config, _CONFIG_KEYS) for config in system.configs]
    arrays: Arrays = {}
    for index, subsystem in enumerate(system.subsystems):
        arrays |= encode_attributes(subsystem.ubm, _UBM_KEYS, prefix=f"{index}.")
        arrays |= encode_attributes(subsystem, _SUBSYSTEM_KEYS[subsystem.config.kind], prefix=f"{index}.")
    return header, arrays


def _decode_robust(header: Header, arrays: Arrays, channels: tuple[Channel, ...]) -> Robust:
    configs = tuple(SubsystemConfig(**decode_attributes(values, _CONFIG_KEYS)) for values in header["recipes"])
    subsystems = []
    for index, config in enumerate(configs):
        ubm = gmm.GMM(**decode_attributes(arrays, _UBM_KEYS, prefix=f"{index}."))
        attributes = decode_attributes(arrays, _SUBSYSTEM_KEYS[config.kind], prefix=f"{index}.")
        subsystems.append(SUBSYSTEM_CLASSES[config.kind](config, ubm, **attributes))
    return Robust(configs, channels, subsystems=tuple(subsystems), **decode_attributes(header, _ROBUST_KEYS))


def _encode_neural(system: Neural) -> tuple[Header, Arrays]:
    arrays = encode_attributes(system.wccn, _WCCN_KEYS) if system.wccn else {}
    if system.adapter:
        arrays["adapter"] = np.frombuffer(system.adapter.model, np.uint8)
    return {}, arrays


def _decode_neural(arrays: Arrays, channels: tuple[Channel, ...]) -> Neural:
    adapter = Adapter(arrays["adapter"].tobytes()) if "adapter" in arrays else None
    wccn = Projection(**decode_attributes(arrays, _WCCN_KEYS)) if "matrix" in arrays else None
    return Neural(adapter, channels, wccn)


def _is_storable(channel: Channel) -> bool:
    """Return whether the names of built-in codecs and a band describe `channel` completely."""
    has_builtin_codecs = all(codecs.REGISTRY.get(codec.name) is codec for codec in channel.codecs)
    return has_builtin_codecs and channel == Channel(*channel.codecs, band=channel.band)


def _encode_system(system: System) -> tuple[Header, Arrays]:
    if isinstance(system, Embedding) and isinstance(system.function, OnnxExtractor):
        return onnx_storage.encode_system(system, system.function)
    if (
        not isinstance(system, Robust | Neural)
        or system.rate != audio.RATE
        or not all(map(_is_storable, system.channels))
    ):
        raise InputError(
            f"a file holds robust or neural on built-in codecs, or an ONNX embedding, got the system {system.name}; "
            "keep the recordings"
        )
    header, arrays = _encode_robust(system) if isinstance(system, Robust) else _encode_neural(system)
    header["system"] = "robust" if isinstance(system, Robust) else "neural"
    header["channels"] = [
        {"codecs": [codec.name for codec in channel.codecs], "band": channel.band} for channel in system.channels
    ]
    return header, arrays


def _decode_system(header: Header, arrays: Arrays, path: Path) -> System:
    if header["system"] == "onnx":
        return onnx_storage.decode_system(header, arrays, path)
    channels = tuple(Channel(*values["codecs"], band=values["band"]) for values in header["channels"])
    if header["system"] == "robust":
        return _decode_robust(header, arrays, channels)
    return _decode_neural(arrays, channels)


def _is_same_system(first: System, second: System) -> bool:
    first_header, first_arrays = _encode_system(first)
    second_header, second_arrays = _encode_system(second)
    for header in (first_header, second_header):  # A network is identified by its digest, not its file name.
        header.pop("network_path", None)
        header.pop("name", None)
    if first_header != second_header or first_arrays.keys() != second_arrays.keys():
        return False
    return all(np.array_equal(values, second_arrays[key]) for key, values in first_arrays.items())


def _encode_contents(contents: Contents) -> Arrays:
    header, arrays = _encode_system(contents.system)
    header["kind"] = "spklib gallery"
    header["format"] = FORMAT
    header["calibration"] = encode_attributes(contents.calibration, CALIBRATION_KEYS) if contents.calibration else None
    header["names"] = list(contents.speakers.summaries)
    header["heard"] = {digest: recording.speaker_name for digest, recording in contents.recordings.items()}
    for index, summaries in enumerate(zip(*contents.speakers.summaries.values())):
        arrays[f"{index}.people"] = np.array(summaries)
    fingerprints = [recording.fingerprint for recording in contents.recordings.values()]
    arrays["fingerprints"] = np.concatenate([np.zeros(0, np.uint32), *fingerprints])
    arrays["fingerprint_ends"] = np.cumsum(list(map(len, fingerprints)), dtype=np.int64)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return arrays


def _decode_contents(header: Header, arrays: Arrays, path: Path) -> Contents:
    calibration = None
    if header["calibration"]:
        calibration = Calibration(**decode_attributes(header["calibration"], CALIBRATION_KEYS))
    summaries = zip(*(values for key, values in arrays.items() if key.endswith(".people")))
    fingerprints = np.split(arrays["fingerprints"], arrays["fingerprint_ends"])
    recordings = {
        digest: EnrolledRecording(speaker_name, fingerprint)
        for (digest, speaker_name), fingerprint in zip(header["heard"].items(), fingerprints)
    }
    return Contents(
        _decode_system(header, arrays, path), calibration, People(dict(zip(header["names"], summaries))), recordings
    )


def _migrate_format_1(header: Header) -> None:
    """Add to `header` the values that were constants in format 1."""
    header.update(system="robust", calibrated=True, normalised=True, calibration=_FORMAT_1_CALIBRATION)
    header["channels"] = [{"codecs": [name], "band": None} for name in ("g723_1", "g729", "amr_12k2")]


def _migrate_format_2(header: Header, arrays: Arrays) -> None:
    """Add empty fingerprints to `arrays`, and calibrate a gallery of format 1 that was saved again as format 2."""
    arrays["fingerprints"] = np.zeros(0, np.uint32)
    arrays["fingerprint_ends"] = np.zeros(len(header["heard"]), np.int64)
    has_format_1_system = any(recipe["view"] == "linear40" for recipe in header.get("recipes", ()))
    if has_format_1_system and header["calibrated"] and not header["calibration"]:
        header["calibration"] = _FORMAT_1_CALIBRATION


def read_contents(path: Path) -> Contents:
    """Read the gallery at `path`, of any format. Raises InputError if it is missing, damaged or of a later format."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; `spk enrol DIRECTORY --models {path}` makes one")
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        header = json.loads(arrays["header"].tobytes())
        if header["format"] == 1:
            _migrate_format_1(header)
        if header["format"] <= 2:
            _migrate_format_2(header, arrays)
        if header["format"] <= FORMAT:
            return _decode_contents(header, arrays, path)
    except onnx_storage.MissingNetworkError:
        raise
    except PermissionError as error:  # A new gallery is private, so this is what any other user meets.
        raise InputError(f"{path}: permission denied; ask its owner for read access") from error
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        hint = "name another, or restore it"
        raise InputError(f"{path}: not a file of spklib's speaker models, or damaged; {hint}") from error
    raise InputError(f"{path}: written by a later spklib (format {header['format']}); upgrade to read it")


def get_lock(path: Path) -> BaseFileLock:
    """Return the reentrant lock of the gallery at `path`. It lies beside the file, where every writer finds it."""
    files.require_writable(path)
    real_path = path.resolve()
    return FileLock(real_path.with_name(f".{real_path.name}.lock"), is_singleton=True)


def write_contents(path: Path, contents: Contents, base: Snapshot) -> None:
    """Write `contents` to `path` atomically, merged with whatever that file has gained since `base`."""
    with get_lock(path):
        if path.exists():
            stored = read_contents(path)
            has_same_system = _is_same_system(contents.system, stored.system)
            try:
                contents = merge_contents(contents, stored, base, has_same_system=has_same_system)
            except InputError as error:
                hint = "load that file and change it, or save to another path"
                raise InputError(f"{path} was not replaced: {error}; {hint}") from error
        arrays = _encode_contents(contents)
        with files.save_user_file(path, is_private=True) as temp_path, open(temp_path, "wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
