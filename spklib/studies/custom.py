"""A study that a user defines by its axes, through `run.evaluate_grid`."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from typing import Any

from spklib import audio, codecs, features
from spklib.channels import CLEAN, Channel
from spklib.codecs import Codec
from spklib.engine import grid, labels
from spklib.engine.rows import Row
from spklib.engine.system import System
from spklib.errors import InputError
from spklib.studies import STUDIES, builtin_systems, thesis
from spklib.studies.settings import SYSTEM_NAMES, Settings, format_value, split_items, validate_name, validate_system
from spklib.studies.setup import Setup
from spklib.systems import GmmUbm


def _list_axis_values(axis: str, values: Any) -> tuple:
    """Return the values of an axis, which may be given as one value, as comma-separated text or as any iterable."""
    items = split_items(values)
    if not items:
        raise InputError(f"{axis} must have at least one value, got {axis}={values!r}; leave it out for the default")
    return items


def _resolve_system(settings: Settings, value: Any) -> System:
    system = builtin_systems.build_system(settings, validate_system(value))
    validate_name(getattr(system, "name", None))
    is_builtin_name = system.name in SYSTEM_NAMES
    if is_builtin_name and type(system) is not type(builtin_systems.build_system(settings, system.name)):
        raise InputError(f"the system name {system.name!r} is taken: give yours a name of its own")
    return system


def _list_custom_codecs(channels: Iterable[Channel]) -> list[Codec]:
    return [codec for channel in channels for codec in channel.codecs if codec not in codecs.REGISTRY.values()]


def _resolve_channel(axis: str, value: Any) -> Channel:
    if not isinstance(value, Channel | Codec | str):
        raise InputError(f"{axis} must hold Channel objects or codec names, got {format_value(value)}")
    channel = value if isinstance(value, Channel) else Channel(value)
    for codec in _list_custom_codecs([channel]):
        validate_name(codec.name)
        if codec.name in labels.BUILTIN_VALUES["test_codec"]:
            raise InputError(f"the codec name {codec.name!r} is taken: give yours a name of its own")
    return channel


def _validate_duration(value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not audio.MIN_DURATION_S <= float(value) < math.inf:
        raise InputError(
            f"test_durations_s must hold numbers of at least {audio.MIN_DURATION_S} s, or None for the whole "
            f"utterance, got {format_value(value)}"
        )
    return float(value)


def _raise_if_labels_repeat(rows: list[Row]) -> None:
    [(values, count)] = Counter(tuple(row.labels.items()) for row in rows).most_common(1)
    if count > 1:
        shown_labels = {name: value for name, value in values if value != labels.DEFAULTS[name] or name == "system"}
        raise InputError(
            f"{count} rows of the grid would have the same labels, {shown_labels}; list each value once, and give "
            "systems, codecs and noises that differ their own names"
        )


def _add_wideband_requirement(setup: Setup, row: Row) -> Row:
    rates = {speech.channel.rate for speech in row.trials.evaluated_speech}
    return row if rates == {audio.RATE} else grid.add_requirement([row], setup.require_wideband)[0]


def _list_custom_components(settings: Settings, system: System) -> list[Any]:
    """Return the parts of `system` that may change between two calls while the labels of its rows stay the same."""
    if system.name not in SYSTEM_NAMES:
        return [system]
    builtin_system = builtin_systems.build_system(settings, system.name)
    if not isinstance(system, GmmUbm):
        return [] if system == builtin_system else [system]
    labelled_options: dict[str, Any] = {name: getattr(system, name) for name in ("feature", "mixtures", "adaptation")}
    if system != builtin_systems.build_gmm_ubm(settings, **labelled_options):
        return [system]
    is_custom = isinstance(system.feature, features.Feature) and system.feature not in features.REGISTRY.values()
    return [system.feature] if is_custom else []


def build_custom_rows(
    setup: Setup, name: str, axes: dict[str, Any], trial_numbers: Iterable[int] | None = None
) -> tuple[list[Row], list[Any]]:
    """Return the rows of a grid on the thesis's trials, and the components in it that are not built in.

    `axes` has the keyword arguments of `Run.evaluate_grid`, with None for those that come from the run's parameters.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        raise InputError(f"name must be up to 60 lower-case letters, digits, _ and -, got name={name!r}")
    if name in STUDIES:
        raise InputError(f"name must not be that of a built-in study, got name={name!r}; choose another")
    defaults = {
        "systems": dict.fromkeys(["gmm-ubm", *setup.settings.systems]),
        "features": setup.settings.features,
        "enhancements": setup.settings.enhancements,
        "enrolment_channels": [CLEAN],
        "test_channels": thesis.list_test_channels(setup.settings),
        "test_durations_s": [None],
    }
    arguments = defaults | {axis: value for axis, value in axes.items() if value is not None}
    values = {axis: _list_axis_values(axis, value) for axis, value in arguments.items()}
    settings = setup.settings.override(features=values["features"], enhancements=values["enhancements"], systems=())
    systems = [_resolve_system(settings, value) for value in values["systems"]]
    enrolment_channels = [_resolve_channel("enrolment_channels", value) for value in values["enrolment_channels"]]
    test_channels = [_resolve_channel("test_channels", value) for value in values["test_channels"]]
    rows = grid.build_grid(
        setup.build_protocol(trial_numbers),
        systems=systems,
        features=settings.features,
        enhancements=settings.resolve_enhancements(),
        enrolment_channels=enrolment_channels,
        test_channels=test_channels,
        test_durations_s=list(map(_validate_duration, values["test_durations_s"])),
        study=name,
        corpus=setup.corpus.name,
    )
    if not rows:
        raise InputError(
            "the grid has no rows, since these systems apply no affine transform; add the enhancement none"
        )
    _raise_if_labels_repeat(rows)
    components = [*settings.custom_features, *settings.custom_enhancements]
    components += [component for system in systems for component in _list_custom_components(settings, system)]
    components += _list_custom_codecs(enrolment_channels + test_channels)
    return [_add_wideband_requirement(setup, row) for row in rows], components
