"""The command `spk evaluate`."""

import json
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from spklib import display
from spklib._utils import files
from spklib.benchmark import evaluation
from spklib.cli import destinations
from spklib.errors import InputError


def _save_det_plot(result: evaluation.Evaluation, label: str, path: Path, *, overwrite: bool) -> None:
    eer_pct = result.measures["eer_pct"].value
    lower_limit_pct = 0.01 if eer_pct < 1 else 0.1
    upper_limit_pct = 40 if eer_pct < 25 else 95
    ax = display.plots.axes(height=5)
    display.plots.det(ax, result.targets, result.impostors, (lower_limit_pct, upper_limit_pct))
    ax.set(aspect=1, title=f"{label}: EER {eer_pct:.2f}%")
    with files.save_user_file(path, overwrite=overwrite) as temp_path:
        ax.figure.savefig(temp_path, format=path.suffix[1:].lower(), dpi=150, bbox_inches="tight")


def _build_json(result: evaluation.Evaluation, prior: float) -> dict[str, Any]:
    values: dict[str, Any] = {name: estimate.value for name, estimate in result.measures.items()}
    for name, estimate in result.measures.items():
        if not math.isnan(estimate.low):
            values |= {f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return values | {
        "targets": len(result.targets),
        "nontargets": len(result.impostors),
        "unused_scores": result.unused,
        "repeated_trials": result.repeated_count,
        "p_target": prior,
        "speakers": result.speakers,
        "speakers_from": result.speakers_from,
    }


def _describe_intervals(result: evaluation.Evaluation) -> str:
    if not result.speakers:
        return (
            "There are no intervals, because the speakers are unknown. For intervals, give each trial's two ids, "
            "and pass --utt2spk with a line `id speaker` for each id."
        )
    if result.speakers < evaluation.MIN_SPEAKER_COUNT:
        return f"There are no intervals: they need {evaluation.MIN_SPEAKER_COUNT} speakers, not {result.speakers}."
    return f"Brackets hold 95% intervals over {result.speakers:,} speakers, determined from {result.speakers_from}."


def _print_measures(result: evaluation.Evaluation, prior: float) -> None:
    print(f"{len(result.targets):,} target and {len(result.impostors):,} non-target trials")
    titles = {"eer_pct": "EER (%)", "min_dcf": f"minDCF ({prior:g})", "cllr": "Cllr (bits)", "min_cllr": "min Cllr"}
    for name, estimate in result.measures.items():
        print(f"{titles[name]:15}{estimate:.3f}")
    print(_describe_intervals(result))
    print("Cllr reads the scores as natural log-likelihood ratios; min Cllr suits any score.")
    if result.unused:
        print(f"{result.unused:,} scores are not in the key, and were left out.")
    if result.repeated_count:
        print(f"{result.repeated_count:,} lines repeat an earlier trial, which counts once.")


def evaluate_scores(arguments: Namespace) -> None:
    """Print the measures of the file `arguments.scores`, and save its DET curve if `arguments.plot` is set."""
    if arguments.plot:
        if arguments.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"--plot must end in .png, .pdf or .svg, got --plot {arguments.plot}")
        input_paths = [arguments.scores, arguments.key, arguments.utt2spk]
        destinations.validate_output_path(arguments.plot, input_paths=input_paths, overwrite=arguments.overwrite)
    result = evaluation.evaluate(arguments.scores, arguments.key, arguments.p_target, arguments.utt2spk)
    if arguments.format == "json":
        print(json.dumps(_build_json(result, arguments.p_target), indent=1))
    else:
        _print_measures(result, arguments.p_target)
    if arguments.plot:
        _save_det_plot(result, arguments.scores.name, arguments.plot, overwrite=arguments.overwrite)
