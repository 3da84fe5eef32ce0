"""The commands `spk enrol`, `spk identify`, `spk verify` and `spk calibrate`."""

import csv
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from spklib._utils import tabular
from spklib.corpus import listing
from spklib.errors import InputError
from spklib.gallery import Answer, Gallery, storage
from spklib.systems import Embedding, encoder, load_onnx_embedding
from spklib.systems.onnx_embedding import is_onnx_path

_SHOWN_SCORE_COUNT = 3
Row = dict[str, Any]


def _is_system_of(gallery: Gallery, system: str | Embedding) -> bool:
    """Return whether `gallery` uses the pretrained system of that name, or the network of that embedding."""
    if isinstance(gallery.system, Embedding):
        return isinstance(system, Embedding) and system.function == gallery.system.function
    return system == gallery.system.name


def _load_or_create_gallery(path: Path, system_option: str | None) -> Gallery:
    system = load_onnx_embedding(system_option) if system_option and is_onnx_path(system_option) else system_option
    if not path.exists():
        gallery = Gallery(system)
        hint = ""
        if system is None and not encoder.is_installed():
            hint = " `spk fetch encoder` installs neural, which makes far fewer errors."
        elif not gallery.has_likelihood_ratios:
            hint = " Its scores are cosines: run `spk calibrate`, or pass --threshold to identify and verify."
        print(f"{path} is new, and uses the system {gallery.system.name}.{hint}")
        return gallery
    gallery = Gallery.load(path)
    if system is not None and not _is_system_of(gallery, system):
        raise InputError(
            f"{path} uses {gallery.system.name}; to use {system_option}, enrol all speakers in another --models"
        )
    return gallery


def enrol_speakers(arguments: Namespace) -> None:
    """Add speakers to the gallery at `arguments.models`, which is created if it does not exist."""
    source = arguments.source
    if source.is_file() and arguments.name is None:
        raise InputError(f"{source} is one recording; name its speaker with --name")
    # The lock is held from load to save, so that two commands that add speech of one speaker never conflict.
    with storage.get_lock(arguments.models):
        gallery = _load_or_create_gallery(arguments.models, arguments.system)
        if source.is_file():
            added_count = gallery.enrol(arguments.name, source, arguments.side)
        else:
            added_count = gallery.enrol_folder(source, arguments.side, arguments.name)
        gallery.save(arguments.models)
    print(f"Added {added_count} new recordings. {arguments.models} now holds {len(gallery.names)} speakers.")


def _compute_answers(gallery: Gallery, arguments: Namespace, claimed_name: str | None) -> Iterator[Answer]:
    paths = []
    failures = []
    for source in arguments.recordings:
        try:
            paths += listing.resolve_audio_source(source)
        except InputError as error:
            failures.append(Answer(str(source), error=str(error)))
    return chain(failures, gallery.answers(paths, claimed_name, arguments.threshold, arguments.side))


def _build_row(answer: Answer, claimed_name: str | None) -> Row:
    verdict = answer.verdict
    all_scores = {} if verdict is None else verdict.scores
    scores = {name: round(score, 3) for name, score in islice(all_scores.items(), _SHOWN_SCORE_COUNT)}
    nearest_name = next(iter(scores), None)
    best_score = next(iter(scores.values()), None)
    row: Row = {"recording": answer.recording, "side": answer.side or None}
    if claimed_name:
        row |= {"claimed": claimed_name, "accepted": None if verdict is None else bool(verdict)}
    else:
        row |= {"speaker": verdict.speaker if verdict else None, "nearest": nearest_name}
    return row | {"score": best_score, "error": answer.error or None, "scores": scores}


def _format_row(row: Row, *, is_side_named: bool, has_likelihood_ratios: bool) -> str:
    score_name = "log-likelihood ratio" if has_likelihood_ratios else "uncalibrated score"
    digit_count = 1 if has_likelihood_ratios else 3
    recording = f"{row['recording']} ({row['side']})" if is_side_named else row["recording"]
    if "claimed" in row:
        outcome = f"{'accepted' if row['accepted'] else 'rejected'} as {row['claimed']}"
        return f"{recording}\t{outcome}\t{score_name}: {row['score']:.{digit_count}f}"
    best_scores = ", ".join(f"{name} {score:.{digit_count}f}" for name, score in row["scores"].items())
    return f"{recording}\t{row['speaker'] or 'none of these'}\t{score_name}s: {best_scores}"


def _print_answers(arguments: Namespace, claimed_name: str | None) -> list[Row]:
    """Print each answer as it is computed, except in JSON, and return the rows. Errors go to standard error."""
    csv_writer = csv.writer(sys.stdout, lineterminator="\n")
    rows: list[Row] = []
    gallery = Gallery.load(arguments.models)
    for answer in _compute_answers(gallery, arguments, claimed_name):
        row = _build_row(answer, claimed_name)
        if answer.error:
            print(f"spk: {answer.error}", file=sys.stderr)
        if arguments.format == "csv":
            columns = [column for column in row if column != "scores"]
            if not rows:
                csv_writer.writerow(columns)
            csv_writer.writerow(tabular.escape_formula(row[column]) for column in columns)
        elif arguments.format == "text" and not answer.error:
            is_side_named = answer.side != (arguments.side or "mix")
            print(_format_row(row, is_side_named=is_side_named, has_likelihood_ratios=gallery.has_likelihood_ratios))
        sys.stdout.flush()
        rows.append(row)
    if arguments.format == "json":
        print(json.dumps(rows, indent=1))
    return rows


def identify_speakers(arguments: Namespace) -> int:
    """Print a name and the three best scores for each recording. Return 2 if one is unusable, and else 0."""
    rows = _print_answers(arguments, None)
    return 2 if any(row["error"] for row in rows) else 0


def verify_speaker(arguments: Namespace) -> int:
    """Return 0 if every recording is accepted on some side, 1 if one is not, and 2 if one is unusable."""
    rows = _print_answers(arguments, arguments.name)
    if any(row["error"] for row in rows):
        return 2
    accepted_recordings = {row["recording"] for row in rows if row["accepted"]}
    return 0 if all(row["recording"] in accepted_recordings for row in rows) else 1


def calibrate_gallery(arguments: Namespace) -> None:
    """Fit a calibration to labelled calls, print its cross-validated error rates, and save it if it is better."""
    with storage.get_lock(arguments.models):
        gallery = Gallery.load(arguments.models)
        report = gallery.calibrate(arguments.directory, arguments.side)
        if report.is_applied:
            gallery.save(arguments.models)
    if report.out_of_set_names:
        print(f"Not enrolled, so taken as out-of-set speakers (strangers): {', '.join(report.out_of_set_names)}")
    print(f"{'At the default threshold':26}{'current':>8}{'new':>8}")
    for kind, current_rate in report["before"].items():
        print(f"{kind:26}{current_rate:7.1f}%{report.candidate[kind]:7.1f}%")
    if report.is_applied:
        print(f"The new calibration is better on held-out calls, and is saved in {arguments.models}.")
    else:
        print(f"The new calibration is not better on held-out calls, so {arguments.models} is unchanged.")
