"""Define the subcommands and options of `spk`. This module imports no numerical library, so that --help is quick."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Adds a subcommand, given its name, its handler as "module:function" in spklib.cli, and its summary.
CommandFactory = Callable[[str, str, str], ArgumentParser]

_BAND_PATTERN = re.compile(r"(\d+\.?\d*) *[-–,:] *(\d+\.?\d*) *(?:hz)?")
_CORPUS_HELP = "demo, speechocean762, a directory or a CSV"
_AUDIO_HELP = "the recordings, or Kaldi data directories"


def _parse_band(text: str) -> tuple[float, float]:
    """Return the edges in Hz of a band such as "300-3400" or "telephone"."""
    match = _BAND_PATTERN.fullmatch(text.lower().replace("telephone", "300-3400"))
    if not match:
        raise ArgumentTypeError(f"must be telephone or two frequencies in Hz, as 300-3400, got {text!r}")
    return float(match[1]), float(match[2])


def _add_system_option(
    parser: ArgumentParser, names: list[str], purpose: str, *, default_text: str = "neural, if fetched"
) -> None:
    """Add --system, which takes one of `names` or the path of an ONNX file."""

    def validate_system(text: str) -> str:
        if text not in names and not text.lower().endswith(".onnx"):
            raise ArgumentTypeError(f"must be {', '.join(names)} or a file that ends in .onnx, got {text!r}")
        return text

    parser.add_argument(
        "--system",
        type=validate_system,
        metavar="|".join([*names, "FILE.onnx"]),
        help=f"{purpose}; FILE.onnx is a WeSpeaker or 3D-Speaker export (default: {default_text})",
    )


def _add_parameter_option(parser: ArgumentParser, help_text: str) -> None:
    parser.add_argument("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help=help_text)


def _add_side_option(parser: ArgumentParser, *, default_text: str) -> None:
    parser.add_argument(
        "--side", choices=["mix", "left", "right"], help=f"the side of a stereo call to read (default: {default_text})"
    )


def _add_channel_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the channel")
    group.add_argument("--codec", action="append", default=[], help="a codec; repeat it, or use commas, for a tandem")
    group.add_argument(
        "--noise", metavar="white|AUDIO", help="white noise, a recording, or a directory of speech to mix into babble"
    )
    group.add_argument(
        "--snr", type=float, metavar="DB", help="the level of the active speech over the noise (white unless --noise)"
    )
    group.add_argument(
        "--band", type=_parse_band, metavar="telephone|LOW-HIGH", help="the passband in Hz; telephone is 300-3400"
    )
    group.add_argument("--loss", type=float, default=0, metavar="PERCENT", help="the last codec's packet loss rate")
    group.add_argument(
        "--burst-ms", type=float, metavar="MS", help="the mean duration of a loss burst (default: independent losses)"
    )
    group.add_argument("--burst", type=float, metavar="FRAMES", help="the same duration, in the last codec's frames")
    group.add_argument(
        "--rate", type=int, choices=[8000, 16000], help="the sample rate in Hz (default: the codec's, or 8000)"
    )
    group.add_argument("--seed", type=int, default=0, help="the seed of the noise and the losses (default: 0)")


def _add_research_commands(add_command: CommandFactory) -> None:
    run = add_command("run", "research:run_report", "run the studies and notebooks, and write the report")
    check = add_command("check", "research:check_corpus", "validate a corpus, and list each speaker's role")
    publish = add_command(
        "publish", "research:publish_report", "replace the checkout's report/ with a run on real speech"
    )
    check.add_argument("corpus", help=_CORPUS_HELP)
    for parser in (run, publish):
        parser.add_argument("--corpus", help=f"{_CORPUS_HELP} (default: demo)")
        parser.add_argument("--out", help="the output directory (default: runs/<corpus>)")
        parser.add_argument("--jobs", help="the number of cores to use (default: all)")
    for parser in (run, check, publish):
        _add_parameter_option(parser, "a parameter of the run, as -p codecs g729,amr_12k2")
    run.add_argument("--only", metavar="05,06", help="run only these notebooks")
    run.add_argument("--overwrite", action="store_true", help="replace a run of other parameters or audio")
    run.add_argument("--notebooks", type=Path, metavar="DIR", help="run your own copies, from `spk init`")
    run.add_argument("--scheduler", metavar="ADDRESS", help="compute on this Dask cluster")

    init = add_command("init", "research:copy_notebooks", "copy the notebooks into a directory, for editing")
    init.add_argument("directory", type=Path, help="the output directory")
    init.add_argument("--student", action="store_true", help="omit the exercises' solutions")


def _add_gallery_commands(add_command: CommandFactory) -> None:
    enrol = add_command("enrol", "gallery:enrol_speakers", "enrol speakers in a new or an existing gallery")
    enrol.add_argument(
        "source", type=Path, help="a directory with a subdirectory for each speaker; with --name, a directory or a file"
    )
    enrol.add_argument("--name", help="enrol all of the source as this one speaker")
    _add_system_option(enrol, ["neural", "robust"], "the system of a new gallery")
    identify = add_command(
        "identify", "gallery:identify_speakers", "name the enrolled speaker of each recording, if there is one"
    )
    verify = add_command(
        "verify", "gallery:verify_speaker", "test whether each recording is of one speaker (exit status 1 if not)"
    )
    verify.add_argument("name", help="the claimed speaker")
    calibrate = add_command(
        "calibrate", "gallery:calibrate_gallery", "calibrate the scores on labelled calls, and print the error rates"
    )
    calibrate.add_argument(
        "directory", type=Path, help="calls that are not enrolled, in a subdirectory for each speaker"
    )
    for parser in (enrol, identify, verify, calibrate):
        parser.add_argument(
            "--models",
            type=Path,
            default=Path("speakers.npz"),
            metavar="FILE",
            help="the gallery (default: speakers.npz)",
        )
    for parser in (enrol, calibrate):
        _add_side_option(parser, default_text="the one with speech")
    for parser in (identify, verify):
        parser.add_argument(
            "recordings", nargs="+", type=Path, help="audio files, directories, or lists of paths (.txt, .csv)"
        )
        parser.add_argument("--format", choices=["text", "csv", "json"], default="text", help="default: text")
        _add_side_option(parser, default_text="each, if they differ")
        parser.add_argument(
            "--threshold", type=float, help="the lowest log-likelihood ratio to accept (default: 2.3, which is ln 10)"
        )


def _add_degrade_command(add_command: CommandFactory) -> None:
    degrade = add_command(
        "degrade", "degrade:degrade_recordings", "convert recordings to time-aligned telephone speech"
    )
    degrade.add_argument("source", type=Path, metavar="IN", help="an audio file or a directory")
    degrade.add_argument("target", type=Path, metavar="OUT", help="a .wav or .flac file, or a directory")
    degrade.add_argument("--overwrite", action="store_true", help="replace files that this command did not write")
    _add_side_option(degrade, default_text="both, if they differ")
    _add_channel_options(degrade)


def _add_benchmark_commands(add_command: CommandFactory) -> None:
    score = add_command("score", "benchmark:score_trials", "score a trial list in VoxCeleb's or Kaldi's form")
    score.add_argument("trials", type=Path, help="lines of `1 a.wav b.wav`, or of `enrolment test target`")
    score.add_argument("--audio", type=Path, required=True, metavar="DIR", help=_AUDIO_HELP)
    score.add_argument(
        "--enrolment", type=Path, metavar="DIR", help="the same for the enrolment ids (default: --audio)"
    )
    score.add_argument("--out", type=Path, required=True, metavar="SCORES", help="the score file to write")
    score.add_argument("--format", choices=["kaldi", "wespeaker"], default="kaldi", help="wespeaker adds the labels")
    _add_system_option(score, ["neural", "robust", "gmm-ubm"], "the system")
    score.add_argument(
        "--backend", choices=["cosine", "lda", "plda"], help="the back end of an ONNX file (default: cosine)"
    )
    score.add_argument(
        "--score-normalisation",
        choices=["t-norm", "s-norm", "as-norm"],
        help="the score normalisation of an ONNX file (default: none)",
    )
    score.add_argument(
        "--background", metavar="CORPUS", help="other speakers, who train gmm-ubm, robust, a back end or a cohort"
    )
    _add_parameter_option(score, "a parameter of that training, as -p features acw")
    score.add_argument("--both", action="store_true", help="send the enrolment through the channel too")

    evaluate = add_command(
        "evaluate", "evaluate:evaluate_scores", "compute the EER, minDCF and Cllr of a score file, with intervals"
    )
    evaluate.add_argument("scores", type=Path, help="lines of `enrolment test score`")
    evaluate.add_argument("--key", type=Path, metavar="TRIALS", help="the trial list, unless the scores hold labels")
    evaluate.add_argument(
        "--utt2spk", type=Path, metavar="FILE", help="each id's speaker (default: inferred from the ids)"
    )
    evaluate.add_argument(
        "--p-target", type=float, default=0.01, metavar="PRIOR", help="minDCF's prior of a target trial (default: 0.01)"
    )
    evaluate.add_argument("--plot", type=Path, metavar="FILE", help="save the DET curve, as .png, .pdf or .svg")
    evaluate.add_argument("--format", choices=["text", "json"], default="text", help="default: text")

    export = add_command(
        "export", "benchmark:export_features", "write each recording's features or embedding under its id"
    )
    export.add_argument("audio", type=Path, metavar="DIR", help=_AUDIO_HELP)
    export.add_argument("--out", type=Path, required=True, metavar="FILE", help=".npz, or Kaldi's .ark with its .scp")
    export.add_argument(
        "--what", choices=["embeddings", "cep", "acw", "pst", "mfcc"], default="embeddings", help="default: embeddings"
    )
    _add_system_option(export, ["neural"], "the embedding extractor", default_text="neural")

    for parser in (score, evaluate, export):
        parser.add_argument("--overwrite", action="store_true", help="replace an existing file")
    for parser in (score, export):
        _add_side_option(parser, default_text="a call with two different sides is refused")
        _add_channel_options(parser)


def _add_maintenance_commands(add_command: CommandFactory) -> None:
    add_command(
        "doctor", "maintenance:check_installation", "list which codecs and extras work, and how to install the others"
    )
    fetch = add_command(
        "fetch", "maintenance:fetch_resource", "download the codec libraries, the neural encoder (28 MB) or a corpus"
    )
    fetch.add_argument("what", choices=["codecs", "encoder", "speechocean762", "librispeech"])
    cache = add_command("cache", "maintenance:manage_cache", "show the cache's size, or clear it")
    cache.add_argument("action", nargs="?", choices=["show", "clear"], default="show", help="default: show")
    cache.add_argument("--corpora", action="store_true", help="clear downloaded corpora too")


def _add_subparser(subparsers: Any, name: str, handler: str, summary: str) -> ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    return parser


def parse_arguments(argv: list[str] | None) -> Namespace:
    """Return the subcommand's options and its `handler`. Exits after --help, or with status 2 on an invalid option."""
    parser = ArgumentParser("spk", description="Speaker recognition over telephone codecs.", allow_abbrev=False)
    add_command = partial(_add_subparser, parser.add_subparsers(dest="command", required=True, metavar="COMMAND"))
    _add_research_commands(add_command)
    _add_gallery_commands(add_command)
    _add_degrade_command(add_command)
    _add_benchmark_commands(add_command)
    _add_maintenance_commands(add_command)
    return parser.parse_args(argv)
