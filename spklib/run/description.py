"""Describe a run's inputs for run.json (docs/outputs.md)."""

import json
import platform
import re
from collections.abc import Callable
from functools import partial
from importlib import metadata
from typing import Any

from spklib import codecs, outputs
from spklib._utils import source
from spklib.corpus import model
from spklib.corpus.folds import Fold
from spklib.engine import cache, keys
from spklib.errors import UnavailableError
from spklib.studies import Setup, builtin_systems
from spklib.studies.settings import Settings
from spklib.systems import Embedding, encoder


def _get_version_or_reason(get_version: Callable[[], str]) -> str:
    try:
        return get_version()
    except UnavailableError as error:
        return error.reason


def _describe_version(component: Any) -> str:
    version = _get_version_or_reason(partial(keys.get_version, component))
    if version and isinstance(component, Embedding) and component.needs_background:
        return f"{version} {component.backend} {component.score_normalisation}"  # the version covers only the function
    return version


def _get_encoder_version(settings: Settings) -> str:
    builtin_systems.require_encoder_requested(settings)
    return encoder.get_cached_version()


def _count_speakers(fold: Fold) -> dict[str, int]:
    return {
        "enrolled": len(fold.split.enrolled),
        "tested": len(fold.test_speakers),
        "background": len(fold.split.background),
    }


def format_differences(record: dict[str, Any], other_record: dict[str, Any]) -> list[str]:
    """Return "name=value" for each parameter of `record` that differs in `other_record`, fit for a directory's name."""
    parameters = record["parameters"]
    other_parameters = other_record.get("parameters", {})
    shown_names = {*Settings.model_fields, "versions"}
    if all(values.get("ubm_seed") == values.get("seed") for values in (parameters, other_parameters)):
        shown_names.remove("ubm_seed")  # it only follows `seed`
    differences = []
    for name, value in sorted(parameters.items()):
        if name in shown_names and value != other_parameters.get(name, value):
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            differences.append(re.sub(r"[^\w=,.+-]", "_", f"{name}={text}", flags=re.ASCII))
    return differences


def describe_run(setup: Setup) -> dict[str, Any]:
    """Return the content of run.json, with two digests of it.

    `inputs` covers the parameters and the audio, and a run replaces only an earlier one with the same. `identity` also
    covers the code, the libraries and the codecs, and only runs with the same add to one directory. A user's function
    is known by its name and version.
    """
    settings = setup.settings
    corpus = setup.corpus
    corpus_digest = model.compute_speakers_digest(setup.split.speakers + setup.mismatch_split.speakers)
    versions = {component.name: _describe_version(component) for component in settings.custom_components}
    versions_text = [f"{name} {version}" for name, version in versions.items() if version]
    libraries = {"spklib": metadata.version("spklib"), "python": platform.python_version()}
    record = {
        "format": outputs.FORMAT,
        "parameters": settings.describe() | {"versions": versions_text},
        "seed": settings.seed,
        "corpus": {
            "name": corpus.name,
            "layout": corpus.layout,
            "synthetic": corpus.is_synthetic,
            "speakers": len(corpus.speakers),
            "digest": corpus_digest,
        },
        "speakers": {
            "thesis": setup.split.to_dict(),
            "mismatch": setup.mismatch_split.to_dict(),
            "neural": {"enrolled": [reader.name for reader in setup.readers]},
        },
        "folds": {name: list(map(_count_speakers, folds)) for name, folds in setup.folds.items()},
        "libraries": libraries | cache.get_library_versions(),
        "codecs": {name: _describe_version(codec) for name, codec in codecs.REGISTRY.items()},
        "encoder": _get_version_or_reason(partial(_get_encoder_version, settings)),
    }
    wideband_speakers = setup.wideband.split.speakers if settings.wideband_corpus else ()
    other_groups = setup.session_speakers, setup.readers, wideband_speakers, setup.fold_speakers
    audio_digests = [
        corpus_digest,
        *map(model.compute_speakers_digest, other_groups),
        setup.recording and setup.recording.digest,
    ]
    inputs_digest = keys.hash_bytes(json.dumps([record["parameters"], audio_digests]).encode())
    identity = keys.hash_bytes(json.dumps([record, inputs_digest, source.compute_digest()]).encode())
    return json.loads(json.dumps(record)) | {"inputs": inputs_digest, "identity": identity}
