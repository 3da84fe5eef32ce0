"""The parameters of a run. They have the same names in every notebook and in `spk run -p` (docs/parameters.md)."""

import difflib
import inspect
import os
import re
import reprlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from spklib import codecs, enhance, features
from spklib.codecs import Codec
from spklib.engine import labels
from spklib.enhance import Enhancement
from spklib.errors import InputError, is_available
from spklib.features import Feature, FrontEnd
from spklib.systems import System
from spklib.systems.onnx_embedding import is_onnx_path, load_onnx_embedding

THESIS_CODECS = ("g723_1", "g729", "amr_12k2")
SYSTEM_NAMES = tuple(labels.BUILTIN_VALUES["system"])
_THESIS_FEATURES = tuple(map(features.get_feature, features.NAMES))
_THESIS_ENHANCEMENTS = tuple(map(enhance.get_enhancement, enhance.METHODS))
_PLAIN_MCCREE_VARIANTS = {
    enhancement: replace(enhancement, function=partial(enhance.mccree, like_encoder=False))
    for enhancement in enhance.REGISTRY.values()
    if enhancement.function is enhance.mccree
}
_PATH_PARAMETERS = ("corpus", "sessions_corpus", "readers_corpus", "wideband_corpus", "recording")
_COMPONENT_PARAMETERS = ("codecs", "features", "enhancements", "systems")
format_value = reprlib.Repr(maxlevel=2, maxstring=80, maxother=60).repr  # an array or a system has a very long repr


def split_items(value: Any) -> tuple:
    """Return the items of a list parameter. papermill passes one as text: "g729,amr_12k2", "[1, 2]" or "1-10"."""
    if not isinstance(value, str):
        return tuple(value) if isinstance(value, Iterable) else (value,)
    if is_onnx_path(value) and os.path.isfile(os.path.expanduser(value)):  # its name may have spaces or commas
        return (value,)
    items: list[Any] = []
    for word in re.findall(r"[^\s,;\[\]()'\"]+", value):
        bounds = re.fullmatch(r"(\d{1,2})-(\d{1,2})", word)
        if bounds:
            items += range(int(bounds[1]), int(bounds[2]) + 1)
        else:
            items.append(word if is_onnx_path(word) else word.lower())
    return tuple(items)


def _get_narrowband_codec(value: Any) -> Codec:
    codec = codecs.get_codec(value)
    if codec.rate != 8000:
        raise ValueError(f"{codec.name} is a wideband codec, which only the stress study runs (see `rate`)")
    return codec


def validate_system(system: Any) -> System | str:
    """Return `system` if it is a System or the name of a built-in one, or the system of an ONNX file."""
    if isinstance(system, str) and system in SYSTEM_NAMES:
        return system
    if is_onnx_path(system):
        return load_onnx_embedding(system)
    if not isinstance(system, System) or not isinstance(system, Hashable):
        raise InputError(
            f"a system must be one of {', '.join(SYSTEM_NAMES)}, an .onnx path, an Embedding, or an instance of a "
            f"subclass of System (with eq=False, if it is a dataclass), got {format_value(system)}"
        )
    return system


def get_name(component: Any) -> Any:
    """Return the name of a codec, feature, enhancement or system, which may be given as that name."""
    return component if isinstance(component, str) else getattr(component, "name", None)


def validate_name(name: Any) -> None:
    """Raise InputError unless `name` can be a label's value in the stored files."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[^,]*", name):
        raise InputError(f"a name must start with a letter or digit and have no comma, got {format_value(name)}")


def _validate_components(
    component_type: type, resolve: Callable[[Any], Any], label: str, registry: dict[str, Any]
) -> AfterValidator:
    """Return the validator of a list of components, whose names become values of `label`."""

    def validate(items: tuple) -> tuple:
        for item in items:  # `resolve` explains a bare function, but would print any other object whole
            if not isinstance(item, str | Path | component_type) and not inspect.isroutine(item):
                raise ValueError(f"items must be names or {component_type.__name__} objects, got {type(item).__name__}")
        components = tuple(dict.fromkeys(map(resolve, items)))
        names = list(map(get_name, components))
        for component, name in zip(components, names):
            validate_name(name)
            is_builtin = isinstance(component, str) or registry.get(name) is component
            if names.count(name) > 1 or (name in labels.BUILTIN_VALUES[label] and not is_builtin):
                raise ValueError(f"the name {name!r} is taken: give each a name of its own")
        return components

    return AfterValidator(validate)


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _convert_to_text(value: Any) -> Any:
    """Accept a Path, and a directory name such as 2024, which papermill passes as an int."""
    return str(value) if isinstance(value, Path) or type(value) is int else value


def _select_default(demo_value: Any, full_value: Any) -> Any:
    """Return a field whose default is smaller on the built-in demo, which runs the same code on smaller grids."""
    return Field(default_factory=lambda values: demo_value if values["corpus"] == "demo" else full_value)


_Integer = Annotated[int, BeforeValidator(_reject_bool)]
_Real = Annotated[float, BeforeValidator(_reject_bool), Field(allow_inf_nan=False)]
_Text = Annotated[str, BeforeValidator(_convert_to_text), Field(min_length=1)]
_Seed = Annotated[_Integer, Field(ge=0)]
_MixtureCount = Annotated[_Integer, Field(ge=1, le=8192)]
_SORTED_SET = Field(min_length=1), BeforeValidator(split_items), AfterValidator(lambda items: tuple(sorted(set(items))))
_MixtureCounts = Annotated[tuple[_MixtureCount, ...], *_SORTED_SET]
_TrialNumbers = Annotated[tuple[Annotated[_Integer, Field(ge=1, le=10)], ...], *_SORTED_SET]
_Items = Annotated[tuple[Any, ...], BeforeValidator(split_items)]
_SomeItems = Annotated[_Items, Field(min_length=1)]
_Codecs = Annotated[_SomeItems, _validate_components(Codec, _get_narrowband_codec, "test_codec", codecs.REGISTRY)]
_Features = Annotated[_SomeItems, _validate_components(Feature, features.get_feature, "feature", features.REGISTRY)]
_Enhancements = Annotated[
    _SomeItems, _validate_components(Enhancement, enhance.get_enhancement, "enhancement", enhance.REGISTRY)
]
_Systems = Annotated[_Items, _validate_components(System, validate_system, "system", {})]
_SampleRate = Annotated[
    Literal[8000, 16000], BeforeValidator(lambda rate: int(rate) if isinstance(rate, str) else rate)
]
# These take None for their default, so that a parameters cell can list them without a value.
_RESOLVED_PARAMETERS = ("ubm_seed", "codecs", "mixtures", "sweep_mixtures", "stress_trials")


class Settings(pydantic.BaseModel):
    """A run's validated parameters, with every default resolved. It reads no corpus: `Setup` does."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    corpus: _Text = "demo"
    out: _Text | None = None
    seed: _Seed = 0
    ubm_seed: _Seed = Field(default_factory=lambda values: values["seed"])
    jobs: Annotated[_Integer, Field(ge=1)] | None = None
    codecs: _Codecs = tuple(map(codecs.get_codec, THESIS_CODECS))
    features: _Features = _THESIS_FEATURES
    enhancements: _Enhancements = _THESIS_ENHANCEMENTS
    systems: _Systems = ()
    mixtures: _MixtureCount = _select_default(32, 256)
    adaptation: Literal["means", "all"] = "means"
    trials: _TrialNumbers = tuple(range(1, 11))

    recording: _Text | None = None
    side: Literal["mix", "left", "right"] | None = None
    sessions: Literal["any", "apart"] = "any"
    background_speakers: Annotated[_Integer, Field(ge=5)] = 168
    sweep_mixtures: _MixtureCounts = _select_default((16, 32, 64, 128), (16, 32, 64, 128, 256, 512, 1024, 2048))
    preemphasis: Annotated[_Real, Field(ge=0, le=1)] = 0.0
    cmn: bool = False
    energy_db: Annotated[_Real, Field(gt=0)] = 35.0
    mel_low_hz: Annotated[_Real, Field(ge=0)] = 100.0
    mel_high_hz: Annotated[_Real, Field(le=4000)] = 3800.0
    relevance: Annotated[_Real, Field(gt=0)] = 16.0
    variance_floor: Annotated[_Real, Field(gt=0, le=1)] = 0.01
    mccree_analysis: Literal["encoder", "plain"] = "encoder"
    scoring: Literal["fast", "exact"] = "fast"

    evs: bool | None = None
    neural: Any = None
    sessions_corpus: _Text | None = None
    readers_corpus: _Text | None = None
    wideband_corpus: _Text | None = None
    rate: _SampleRate | None = None
    # Trials 1, 8 and 10 are the fewest of table 3.3 that test all of utterances 6 to 10.
    stress_trials: _TrialNumbers = _select_default((10,), (1, 8, 10))
    folds: bool = False

    @pydantic.model_validator(mode="before")
    @classmethod
    def _drop_unset_parameters(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value is not None or name not in _RESOLVED_PARAMETERS}

    @pydantic.field_validator("features")
    @classmethod
    def _sort_thesis_features_first(cls, selected: tuple) -> tuple:
        return tuple(feature for feature in dict.fromkeys(_THESIS_FEATURES + selected) if feature in selected)

    @pydantic.field_validator("neural")
    @classmethod
    def _validate_neural(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = {"true": True, "false": False}.get(value.lower(), value)
        if not (value is None or isinstance(value, bool) or callable(value)):
            raise ValueError("give true, false, or (in a notebook) a function from audio to an embedding")
        return value

    @pydantic.model_validator(mode="after")
    def _validate_combination(self) -> Settings:
        if self.mel_high_hz - self.mel_low_hz < 1000:
            raise ValueError("mel_high_hz must be at least 1000 Hz above mel_low_hz")
        shared_names = set(map(get_name, self.systems)) & set(map(get_name, self.features))
        if shared_names:
            raise ValueError(f"the name {shared_names.pop()!r} is taken: give the system and the feature one each")
        return self

    @property
    def is_demo(self) -> bool:
        """Whether the corpus is the built-in demo, whose outputs must be the same on every machine."""
        return self.corpus == "demo"

    @property
    def are_sessions_apart(self) -> bool:
        """Whether the enrolment and the tests come from different recording sessions."""
        return self.sessions == "apart"

    @property
    def is_encoder_requested(self) -> bool:
        """Whether a parameter explicitly asks for the pretrained embedding extractor."""
        return self.neural is True or "neural" in self.systems or "sherpa-onnx" in self.systems

    @property
    def mismatch_mixtures(self) -> int:
        """The model size of the mismatch paper's studies: 512, unless `mixtures` is given or the corpus is the demo."""
        return self.mixtures if self.is_demo or "mixtures" in self.model_fields_set else 512

    @property
    def front(self) -> FrontEnd:
        """The front end of the thesis's features."""
        return replace(
            features.THESIS,
            preemphasis=self.preemphasis,
            energy_db=self.energy_db,
            low_hz=self.mel_low_hz,
            high_hz=self.mel_high_hz,
            cmn=self.cmn,
        )

    @property
    def custom_features(self) -> list[Feature]:
        """The features that the user added."""
        return [feature for feature in self.features if feature not in _THESIS_FEATURES]

    @property
    def custom_enhancements(self) -> list[Enhancement]:
        """The enhancements that the user added."""
        return [enhancement for enhancement in self.enhancements if enhancement not in _THESIS_ENHANCEMENTS]

    @property
    def custom_components(self) -> list[Any]:
        """The codecs, features, enhancements and systems that the user added."""
        custom_codecs = [codec for codec in self.codecs if codec not in codecs.REGISTRY.values()]
        custom_systems = [system for system in self.systems if not isinstance(system, str)]
        return [*custom_codecs, *self.custom_features, *self.custom_enhancements, *custom_systems]

    @property
    def available_codecs(self) -> list[Codec]:
        """Those of `codecs` that are installed."""
        return [codec for codec in self.codecs if is_available(codec.get_version)]

    def select_codecs(self, default_names: Iterable[str]) -> tuple[Codec, ...]:
        """Return the parameter `codecs` if it was given, or else a study's own."""
        return self.codecs if "codecs" in self.model_fields_set else tuple(map(codecs.get_codec, default_names))

    def resolve_enhancements(self, names: Iterable[str | Enhancement] | None = None) -> list[Enhancement]:
        """Return these enhancements, by default the run's, with its `mccree_analysis`."""
        enhancements = list(map(enhance.get_enhancement, self.enhancements if names is None else names))
        if self.mccree_analysis == "encoder":
            return enhancements
        return [_PLAIN_MCCREE_VARIANTS.get(enhancement, enhancement) for enhancement in enhancements]

    def override(self, **parameters: Any) -> Settings:
        """Return these settings with some parameters changed, after validation."""
        return parse_settings({name: getattr(self, name) for name in self.model_fields_set} | parameters)

    def restrict_to_thesis(self) -> Settings:
        """Return these settings without custom features and systems, and with the thesis's four enhancements."""
        thesis_features = [feature for feature in self.features if feature in _THESIS_FEATURES]
        return self.override(features=thesis_features or "mfcc", enhancements=_THESIS_ENHANCEMENTS, systems=())

    def describe(self) -> dict[str, Any]:
        """Return the parameters that results depend on, as JSON values. A file is given by its name, not its path."""
        values = self.model_dump(mode="json", exclude={"out", "jobs", "neural", *_COMPONENT_PARAMETERS})
        values |= {name: Path(values[name]).name for name in _PATH_PARAMETERS if values[name]}
        values |= {name: list(map(get_name, getattr(self, name))) or None for name in _COMPONENT_PARAMETERS}
        if "codecs" not in self.model_fields_set:  # each study then has its own
            values["codecs"] = None
        values["neural"] = getattr(self.neural, "__name__", "custom") if callable(self.neural) else self.neural
        return values | {"mismatch_mixtures": self.mismatch_mixtures}


def parse_settings(parameters: dict[str, Any]) -> Settings:
    """Return the Settings of `parameters`, or raise one InputError that names every misspelt or invalid one."""
    try:
        return Settings(**parameters)
    except pydantic.ValidationError as error:
        messages: dict[str, str] = {}
        for detail in error.errors():
            if detail["type"] == "default_factory_not_called":  # a consequence of another parameter's error
                continue
            name = str(detail["loc"][0] if detail["loc"] else "")
            message = detail["msg"].removeprefix("Value error, ")
            if detail["type"] == "extra_forbidden":
                close_names = difflib.get_close_matches(name.lower(), Settings.model_fields, 1)
                hint = f"did you mean {close_names[0]}?" if close_names else "see docs/parameters.md"
                message = f"no such parameter; {hint}"
            messages.setdefault(name, f"{name}={format_value(parameters[name])}: {message}" if name else message)
        raise InputError.from_messages("Cannot use these parameters", list(messages.values())) from None
