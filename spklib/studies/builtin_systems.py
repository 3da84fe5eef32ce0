"""The systems that have a name, built with a run's parameters."""

from dataclasses import replace
from typing import Any

from spklib.errors import InputError, UnavailableError, validate_choice
from spklib.studies.settings import SYSTEM_NAMES, Settings
from spklib.systems import Embedding, GmmUbm, Robust, System, neural, robust, sherpa, subsystems


def build_gmm_ubm(settings: Settings, **options: Any) -> GmmUbm:
    """Return the thesis's system. `options` are fields of `GmmUbm`, and the others come from `settings`."""
    system = GmmUbm(
        front=settings.front,
        mixtures=settings.mixtures,
        seed=settings.ubm_seed,
        variance_floor=settings.variance_floor,
        adaptation=settings.adaptation,
        relevance=settings.relevance,
        top=16 if settings.scoring == "fast" else None,
    )
    return replace(system, **options)


def build_robust(settings: Settings, **options: Any) -> Robust:
    """Return `robust`, not yet fitted, with those of its augmentation channels that run on this machine."""
    system = Robust(
        subsystems.build_default_configs(settings.mixtures),
        robust.select_available_channels(robust.AUGMENTATION_CHANNELS),
        settings.ubm_seed,
    )
    return replace(system, **options)


def build_neural(settings: Settings) -> System:
    """Return the pretrained `neural`, or the function that the parameter of that name puts in its place."""
    return Embedding("neural", settings.neural) if callable(settings.neural) else neural.load_pretrained()


def build_system(settings: Settings, system: str | System, /, **options: Any) -> System:
    """Return the built-in system of that name, with `options` as its fields. A System is returned as it is."""
    if not isinstance(system, str):
        return system
    validate_choice("system", system, SYSTEM_NAMES)
    if system in ("neural", "sherpa-onnx"):
        if options:
            raise InputError(f"system {system} is pretrained and takes no options, got {', '.join(options)}")
        return build_neural(settings) if system == "neural" else sherpa.SYSTEM
    system_type, build = (GmmUbm, build_gmm_ubm) if system == "gmm-ubm" else (Robust, build_robust)
    for option in options:
        validate_choice(f"option of {system}", option, system_type.__dataclass_fields__)
    return build(settings, **options)


def list_added_systems(settings: Settings, *, excluded_names: tuple[str, ...]) -> list[System]:
    """Return the systems of the parameter `systems`, except the built-in ones that a study has anyway."""
    return [build_system(settings, system) for system in settings.systems if system not in excluded_names]


def require_encoder_requested(settings: Settings) -> None:
    """Raise UnavailableError if the run leaves out the pretrained encoder, as the demo does by default."""
    if settings.neural is False or (settings.is_demo and not settings.is_encoder_requested):
        raise UnavailableError("the neural encoder was not asked for", "Set the parameter neural to true.")


def require_neural_requested(settings: Settings) -> None:
    """Raise UnavailableError if the run leaves out the system `neural`."""
    if not callable(settings.neural):
        require_encoder_requested(settings)
