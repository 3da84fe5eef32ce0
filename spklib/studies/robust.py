"""Study `robust`: the thesis's speakers and trials, for systems that are not told the codec (notebook 10)."""

import typing
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.studies import builtin_systems, protocols, sessions, thesis
from spklib.studies.settings import Settings
from spklib.studies.setup import Setup
from spklib.systems import Neural, Robust, subsystems


class _HasSettings(typing.Protocol):
    @property
    def settings(self) -> Settings: ...


def system(run: _HasSettings) -> Robust:
    """Return `robust` with the parameters of `run`, to be fitted on `run.background`."""
    return builtin_systems.build_robust(run.settings)


def _replace_subsystems(full_system: Robust, configs: Iterable[subsystems.SubsystemConfig], **changes: Any) -> Robust:
    return replace(full_system, configs=tuple(replace(config, **changes) for config in configs))


def build_ablations(full_system: Robust) -> dict[str, Robust]:
    """Return the system without each of its ideas, by variant; and one subsystem that takes only non-speech frames."""
    configs = full_system.configs
    configs_by_name = {f"{config.kind}-{config.stream_name}": config for config in configs}
    ablations = {}
    for name, removed_config in configs_by_name.items():
        remaining_configs = [config for config in configs if config != removed_config]
        ablations[f"without-{name}"] = _replace_subsystems(full_system, remaining_configs)
    for name, config in configs_by_name.items():
        ablations[f"only-{name}"] = _replace_subsystems(full_system, [config])
    without_wccn = [replace(config, uses_wccn=False) if config.kind == "supervector" else config for config in configs]
    min_mixture_count = min(config.mixtures for config in configs)
    nonspeech_config = subsystems.SubsystemConfig(
        "gmm", "mel20", min_mixture_count, uses_reverberation=False, is_nonspeech_only=True
    )
    return ablations | {
        "without-channels": replace(full_system, channels=()),
        "without-rooms": _replace_subsystems(full_system, configs, uses_reverberation=False),
        "without-prosody": _replace_subsystems(full_system, configs, uses_prosody=False),
        "without-whitening": _replace_subsystems(full_system, without_wccn),
        "without-cohort": replace(full_system, is_normalised=False),
        "pauses-only": _replace_subsystems(full_system, [nonspeech_config]),
    }


def build_rows(setup: Setup) -> list[Row]:
    """Return `robust`, its ablations, `neural` and the added systems; and each system across sessions."""
    settings = setup.settings
    channels = thesis.list_test_channels(settings)
    coded_channels = channels[1:]
    all_trials = setup.build_protocol()
    half_of_trials = setup.build_protocol(protocols.select_half_of_trials(settings))
    build_grid = partial(grid.build_grid, features=settings.features, study="robust", corpus=setup.corpus.name)
    build_session_rows = partial(sessions.build_session_rows, setup, test_channels=channels, study="robust")

    robust = builtin_systems.build_robust(settings)
    rows = build_grid(all_trials, systems=[robust], test_channels=channels) + build_session_rows(robust)

    uncalibrated = replace(robust, calibrated=False)  # a linear calibration changes neither the ISR nor the EER
    for variant, ablation in build_ablations(uncalibrated).items():
        rows += build_grid(
            half_of_trials,
            systems=[ablation],
            test_channels=coded_channels,
            variant=variant,
            mixtures=settings.mixtures,
        )
    for channel in coded_channels:
        other_channels = tuple(other for other in uncalibrated.channels if other.codecs != channel.codecs)
        ablation = replace(uncalibrated, channels=other_channels)
        rows += build_grid(all_trials, systems=[ablation], test_channels=[channel], variant="codec-unseen")

    rows += build_session_rows(builtin_systems.build_gmm_ubm(settings, feature="mfcc"), enhancement="affine")

    neural = builtin_systems.build_neural(settings)
    neural_rows = build_grid(all_trials, systems=[neural], test_channels=channels)
    # The pretrained WCCN was fitted on LibriSpeech's dev readers, so they are no test of it.
    has_dev_readers = any(speaker.subset.startswith("dev-") for speaker in setup.session_speakers)
    if not (isinstance(neural, Neural) and has_dev_readers):
        neural_rows += build_session_rows(neural)
    rows += grid.add_requirement(neural_rows, partial(builtin_systems.require_neural_requested, settings))

    for added_system in builtin_systems.list_added_systems(settings, excluded_names=("gmm-ubm", "robust", "neural")):
        rows += build_grid(all_trials, systems=[added_system], test_channels=channels)
        rows += build_session_rows(added_system)
    return rows
