"""The stored notebooks keep their conventions, and nbval notices a changed output."""

import re
import shutil
import subprocess
import sys

import nbformat
import pytest

from spklib.report import notebooks
from spklib.run import parameters
from spklib.teaching.answers import ANSWERS

NOTEBOOK_PATHS = notebooks.find_notebooks()
LESSON_PATHS = [path for path in NOTEBOOK_PATHS if path.name not in notebooks.SUMMARIES]
MAX_FILE_SIZE = 1.5e6

for_each_notebook = pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
for_each_lesson = pytest.mark.parametrize("path", LESSON_PATHS, ids=lambda path: path.stem)


def read_code_cells(path):
    return [cell for cell in notebooks.read_notebook(path).cells if cell.cell_type == "code"]


@for_each_notebook
def test_notebook_is_stored_executed_without_warnings(path):
    cells = read_code_cells(path)
    assert path.stat().st_size < MAX_FILE_SIZE
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert [output for cell in cells for output in cell.outputs if output.get("name") == "stderr"] == []


@pytest.mark.parametrize("path", [path for path in NOTEBOOK_PATHS if read_code_cells(path)], ids=lambda path: path.stem)
def test_notebook_begins_with_parameters_and_declares_its_studies(path):
    cells = read_code_cells(path)
    assert cells[0].metadata.tags == ["parameters"]
    assert cells[0].source.startswith(parameters.MARK)
    called_studies = re.findall(r'run.study\("(\w+)"', "".join(cell.source for cell in cells))
    assert set(notebooks.read_study_names(path)) == set(called_studies)


@for_each_lesson
def test_lesson_is_stored_on_the_demo_with_all_its_sections(path):
    cells = read_code_cells(path)
    assert 'corpus = "demo"' in cells[0].source
    assert "synthetic demo voices" in str(cells[1].outputs)
    text = "".join(cell.source for cell in notebooks.read_notebook(path).cells)
    assert [title for title in ("Findings", "Limits", "Exercises") if f"## {title}" not in text] == []


@for_each_lesson
def test_lesson_has_a_hidden_checked_solution_for_each_exercise(path):
    cells = read_code_cells(path)
    solutions = [cell for cell in cells if "solution" in cell.metadata.get("tags", ())]
    assert len(solutions) == len(ANSWERS[path.name[:2]])
    assert len(solutions) == sum("\ncheck(" in cell.source for cell in cells)
    for cell in solutions:  # neither the first line nor the output may give the answer away
        assert cell.metadata.jupyter.source_hidden
        assert cell.source.startswith(notebooks.SOLUTION)
        assert cell.outputs == []
        assert "check.assert_correct(" in cell.source


def test_nbval_fails_on_changed_table(project, tmp_path):
    notebook = notebooks.read_notebook(*notebooks.find_notebooks("02"))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    [table] = [output.data for output in outputs if "| G.729 |" in str(output.get("data"))]
    table["text/markdown"] = table["text/markdown"].replace("| G.729 | 0.", "| G.729 | 1.")
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    (tmp_path / "tests").mkdir()
    for name in ("conftest.py", "tests/notebook_outputs.py"):
        shutil.copy(project / name, tmp_path / name)
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-q", "changed.ipynb"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300).stdout
    assert re.search(r"\b1 failed, \d+ passed", output)
