"""The commands `spk score` and `spk export`."""

from argparse import Namespace

from spklib import benchmark, corpus
from spklib.benchmark import lists
from spklib.cli import channel_options, destinations
from spklib.dsp.frames import at_rate
from spklib.errors import InputError
from spklib.gallery import load_pretrained
from spklib.studies import Setup, builtin_systems, settings
from spklib.systems import Embedding, System, load_onnx_embedding, neural
from spklib.systems.onnx_embedding import is_onnx_path


def _validate_system_options(arguments: Namespace) -> None:
    """Raise InputError unless --system, --backend, --score-normalisation, --background and -p go together."""
    is_onnx = is_onnx_path(arguments.system)
    system_name = arguments.system or "(the default)"
    if not is_onnx and (arguments.backend or arguments.score_normalisation):
        raise InputError(
            f"--backend and --score-normalisation need --system FILE.onnx, got --system {system_name}; "
            "name an ONNX file, or leave them out"
        )
    has_trained_backend = arguments.backend in ("lda", "plda") or arguments.score_normalisation is not None
    training_options = {
        "--system gmm-ubm": arguments.system == "gmm-ubm",
        f"--backend {arguments.backend}": arguments.backend in ("lda", "plda"),
        f"--score-normalisation {arguments.score_normalisation}": arguments.score_normalisation is not None,
        "-p": bool(arguments.p),
    }
    for option, is_present in training_options.items():
        if is_present and not arguments.background:
            raise InputError(f"{option} needs --background; give a corpus of other speakers, such as speechocean762")
    if arguments.background and not (has_trained_backend or arguments.system in ("gmm-ubm", "robust")):
        raise InputError(
            f"--background has nothing to train in --system {system_name}; name gmm-ubm or robust, "
            "or an ONNX file with --backend lda or plda, or with --score-normalisation"
        )


def _create_background_setup(arguments: Namespace) -> Setup:
    """Return the setup of the corpus that --background names, with the parameters of -p."""
    parameters = {"features": "mfcc", "side": arguments.side} | dict(arguments.p)
    setup = Setup(settings.parse_settings(parameters | {"corpus": arguments.background}))
    feature_count = len(setup.settings.features)
    if feature_count > 1:
        raise InputError(f"-p features must have one value, got {feature_count}; name one")
    return setup


def _create_system(arguments: Namespace, setup: Setup | None, rate: int) -> System:
    """Return the system that --system names: unfitted if there is a background `setup`, and otherwise pretrained."""
    if is_onnx_path(arguments.system):
        return load_onnx_embedding(
            arguments.system, backend=arguments.backend or "cosine", score_normalisation=arguments.score_normalisation
        )
    if setup is None:
        system, _ = load_pretrained(arguments.system)
        return neural.load_pretrained(rate) if system.name == "neural" else system
    if arguments.system == "robust":
        return builtin_systems.build_robust(setup.settings)
    [feature] = setup.settings.features
    return builtin_systems.build_gmm_ubm(setup.settings, feature=feature, front=at_rate(setup.settings.front, rate))


def score_trials(arguments: Namespace) -> None:
    """Write a score for each line of the trial list `arguments.trials` to `arguments.out`."""
    _validate_system_options(arguments)
    destinations.validate_output_path(arguments.out, input_paths=[arguments.trials], overwrite=arguments.overwrite)
    channel = channel_options.build_channel(arguments)
    trials = lists.read_trials(arguments.trials)
    with_labels = arguments.format == "wespeaker"
    lists.require_writable_trials(trials, with_labels=with_labels)
    setup = None
    background: tuple[corpus.Speaker, ...] = ()
    if arguments.background:
        setup = _create_background_setup(arguments)
        background = corpus.splits.select_background_speakers(
            setup.corpus, setup.settings.seed, setup.settings.background_speakers
        )
    system = _create_system(arguments, setup, channel.rate)
    scored_trials = benchmark.score(
        trials,
        arguments.audio,
        system,
        channel,
        enrolment=arguments.enrolment,
        enrolment_channel=channel if arguments.both else None,
        side=arguments.side,
        background=background,
    )
    lists.write_scores(arguments.out, scored_trials, with_labels=with_labels, overwrite=arguments.overwrite)
    print(f"Wrote {len(scored_trials)} scores of {system.name} to {arguments.out}")


def export_features(arguments: Namespace) -> None:
    """Write the features or the embedding of every recording below `arguments.audio` to `arguments.out`."""
    if arguments.system and arguments.what != "embeddings":
        raise InputError(f"--system needs --what embeddings, got --what {arguments.what}; leave one of them out")
    extractor: str | Embedding = arguments.what
    if is_onnx_path(arguments.system):
        extractor = load_onnx_embedding(arguments.system)
    channel = channel_options.build_channel(arguments)
    ids = benchmark.export(
        arguments.audio, arguments.out, extractor, channel, arguments.side, overwrite=arguments.overwrite
    )
    print(f"Wrote the {arguments.what} of {len(ids)} recordings to {arguments.out}")
