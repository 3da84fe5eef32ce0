"""`spk publish`: refresh report/ and the README's headline from a run on real speech.

The text of both READMEs is written in the notebooks' cells, and selected here by their tags.
"""

import re
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from spklib._utils import files
from spklib.analysis import verdicts
from spklib.display import images, show
from spklib.engine import runner
from spklib.errors import InputError, raise_if_errors
from spklib.outputs import OutputDirectory, Stored, results_io
from spklib.report import batch, headline, notebooks, render
from spklib.run.run import Run
from spklib.studies import STUDIES, settings

_PUBLISHED_PATHS = ("results.csv", "intervals.csv", "run.json", "report.pdf", "figures", "tables", "draws")
_GENERATED_SUFFIXES = (".png", ".pdf", ".svg", ".csv", ".md", ".tex", ".npz")
_ROW_LABELS = ["study", "system", "variant", "enrol_codec", "test_codec", "enhancement", "feature", "trial"]
_HEADLINE_PATTERN = re.compile(r"(?<=<!-- headline -->\n).*?(?=<!-- /headline -->)", re.DOTALL)
_FILES_SECTION = """\
## Files

[results.csv](results.csv) has every experiment and [intervals.csv](intervals.csv) every interval; draws/ holds the \
bootstrap behind them, so that any two conditions can be compared. figures/ and tables/ go by the \
papers' numbers, also as PDF, SVG and LaTeX, and [run.json](run.json) records the inputs. \
[docs/outputs.md](../docs/outputs.md) explains them, and how this directory is refreshed. \
[data/README.md](../data/README.md) credits the corpora."""


def _list_lost_results(published_rows: pd.DataFrame, planned_rows: pd.DataFrame) -> list[str]:
    """Return a message for each group of published results that `planned_rows` would not replace, with the reason."""
    # The rows of a notebook's own grid are in no plan, and running that notebook replaces them.
    is_study_result = published_rows.study.isin(STUDIES) & (published_rows.status == "ok")
    completed_rows = published_rows.loc[is_study_result, _ROW_LABELS].drop_duplicates()
    replacements = completed_rows.merge(planned_rows[[*_ROW_LABELS, "status"]], how="left")
    replacements = replacements.fillna({"status": "not in this run"})
    counts = replacements[replacements.status != "ok"].groupby(["study", "status"], as_index=False).size()
    return [f"{count} rows of study {study}: {status}" for study, status, count in counts.to_numpy()]


def _read_written_text(notebook_number: str, tag: str) -> str:
    """Return the Markdown of a notebook's cells that have `tag`."""
    [path] = notebooks.find_notebooks(notebook_number)
    cells = notebooks.read_notebook(path).cells
    sources = [cell.source for cell in cells if tag in cell.metadata.get("tags", ())]
    if not sources:
        raise InputError(f"{path.name} must have a cell with the tag {tag!r}, which the READMEs quote; restore the tag")
    return "\n\n".join(sources)


def _read_findings(notebook_number: str, title: str) -> str:
    """Return a notebook's findings under the heading `title`."""
    return _read_written_text(notebook_number, "findings").replace("## Findings", f"## {title}")


def _format_headline_tables(run: Stored) -> str:
    """Return the headline tables, each under the overview's cell whose tag is its name."""
    sections = []
    for name, (table, _) in headline.build_tables(run).items():
        sections += [_read_written_text("00", name), show.format_markdown(table)]
    return "\n\n".join(sections)


def _format_figure(run: Stored, name: str) -> str:
    caption, description = images.read_png_metadata((run.path / f"figures/{name}.png").read_bytes())
    return f"![{show.escape_markdown(description)}](figures/{name}.png)\n\n{caption}"


def _read_table(run: Stored, name: str) -> str:
    return (run.path / f"tables/{name}.md").read_text(encoding="utf-8").strip()


def build_report_page(run: Stored) -> str:
    """Return the text of report/README.md: the notebooks' written findings, with the tables and figures of `run`."""
    sections = [
        f"# {render.TITLE}",
        "The whole report is [report.pdf](report.pdf).",
        _read_written_text("00", "abstract"),
        "## Main findings",
        _format_figure(run, "summary"),
        _read_written_text("00", "main-findings"),
        _read_written_text("00", "terms"),
        "## The numbers",
        _format_headline_tables(run),
        _read_written_text("15", "findings"),
        _read_findings("13", "The thesis's claims"),
        verdicts.RULE,
        _read_table(run, "claims_by_corpus"),
        _format_figure(run, "claims_forest"),
        _read_findings("09", "The second paper's claims"),
        _read_table(run, "mismatch_claims"),
        _read_findings("14", "Where we disagree with the second paper"),
        _format_figure(run, "puzzle_cells"),
        _FILES_SECTION,
    ]
    return re.sub(r"\]\((\d\d_\w+\.ipynb)\)", r"](../notebooks/\1)", "\n\n".join(sections)) + "\n"


def fill_headline(readme_text: str, run: Stored) -> str:
    """Return `readme_text` with the tables of `run` and their written captions between its headline marks."""
    return _HEADLINE_PATTERN.sub(lambda _: f"{_format_headline_tables(run)}\n", readme_text)


def write_readmes(project_directory: Path) -> None:
    """Rewrite report/README.md and the README's headline from the notebooks and the run in report/."""
    run = Stored.open(project_directory / "report")
    readme_path = project_directory / "README.md"
    texts = {
        run.path / "README.md": build_report_page(run),
        readme_path: fill_headline(readme_path.read_text(encoding="utf-8"), run),
    }
    for path, text in texts.items():
        with files.replace_atomically(path) as temp_path:
            temp_path.write_text(text, encoding="utf-8")


def _copy_outputs(output_directory: OutputDirectory, report_directory: Path) -> None:
    """Copy a run's published files into `report_directory`, and delete those of the previous run that it lacks."""
    names = [name for name in output_directory.read_manifest() if name.startswith(_PUBLISHED_PATHS)]
    for name in names:
        copy_file = results_io.copy_draws_compactly if name.startswith("draws") else shutil.copyfile
        with files.replace_atomically(report_directory / name) as temp_path:
            copy_file(output_directory.path / name, temp_path)
    existing_paths = {path for name in _PUBLISHED_PATHS for path in report_directory.glob(f"{name}/*")}
    for path in existing_paths - {report_directory / name for name in names}:
        if path.suffix in _GENERATED_SUFFIXES:
            path.unlink()


def publish_run(parameters: dict[str, Any], project_directory: Path) -> None:
    """Run every study and notebook, copy the outputs into report/, and rewrite the READMEs.

    Parameters
    ----------
    parameters : dict
        Any of docs/parameters.md. `folds` is true by default.
    project_directory : Path
        The root of a checkout.

    Raises
    ------
    InputError
        Before any work, if the directory is no checkout, the corpus is synthetic, or a published result would be lost.
    """
    parameters = {"folds": True} | parameters
    planned_run = Run(settings.parse_settings(parameters))
    report_directory = project_directory / "report"
    if not (project_directory / "pyproject.toml").exists():
        raise InputError(
            f"`spk publish` needs a checkout, but {project_directory} has no pyproject.toml; use an editable install"
        )
    if planned_run.setup.corpus.is_synthetic:
        raise InputError(
            f"report/ holds real speech only, got corpus={planned_run.setup.corpus.name!r}; pass --corpus, as "
            "docs/outputs.md shows"
        )
    planned_run.validate(list(STUDIES))
    if (report_directory / "results.csv").exists():
        plan = runner.plan_rows([row for build_rows in STUDIES.values() for row in build_rows(planned_run.setup)])
        lost_results = _list_lost_results(Stored.open(report_directory).results.table, plan.table)
        raise_if_errors(lost_results, "This would lose published results (docs/outputs.md lists the inputs)")
    _copy_outputs(batch.run_notebooks(parameters, is_published=True).output_directory, report_directory)
    write_readmes(project_directory)  # from report/, whose draws are rounded
    print(
        f"Published to {report_directory}. Run `pytest tests/findings` to check the written findings against it, "
        "and then `make notebooks`."
    )
