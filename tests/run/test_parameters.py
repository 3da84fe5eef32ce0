"""Only the parameters cell and papermill's injected cell set a notebook's parameters."""

import subprocess
import sys
from types import ModuleType

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from papermill.translators import PythonTranslator

import spklib
from spklib import InputError
from spklib.report import notebooks

PARAMETERS_CELL = notebooks.read_notebook(*notebooks.find_notebooks("02")).cells[1].source
START_CELL = "import spklib as spk\nfrom spklib import codecs, features\nrun = spk.start(globals())"
DEFAULT_MIXTURE_COUNT = 32  # of the demo


def write_notebook(path, sources):
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    cells = list(map(nbformat.v4.new_code_cell, sources))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)


@pytest.fixture
def run_cells(tmp_path, monkeypatch):
    """Return a function that runs cells in one IPython session, and returns the settings of its last run."""
    monkeypatch.setenv("SPKLIB_RUNS", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shell = InteractiveShell(user_module=ModuleType("notebook"))

    def run(*cells):
        for cell in cells:
            outcome = shell.run_cell(cell, store_history=True)
        outcome.raise_error()
        return shell.user_ns["run"].settings

    return run


@pytest.mark.parametrize("parameters_cell", [PARAMETERS_CELL, 'corpus = "demo"'], ids=["marked", "unmarked"])
def test_start_ignores_variables_of_other_cells(run_cells, parameters_cell):
    assert run_cells("relevance = 5", parameters_cell, START_CELL).relevance == 16
    settings = run_cells("relevance = 1e9", "mixtures = 3", "not Python", parameters_cell + "\nseed = 2", START_CELL)
    assert settings.relevance == 16
    assert settings.mixtures == DEFAULT_MIXTURE_COUNT
    assert settings.seed == 2
    assert settings.describe()["codecs"] is None
    assert run_cells("seed = 7", START_CELL).seed == 2
    assert run_cells(parameters_cell + "\nrelevance = 4", START_CELL).relevance == 4
    assert run_cells(parameters_cell, START_CELL).relevance == 16


def test_start_ignores_corpus_of_later_cell(run_cells):
    assert run_cells(PARAMETERS_CELL, START_CELL, 'corpus = "nowhere"', START_CELL).corpus == "demo"


def test_start_applies_last_injected_cell_until_parameters_cell_runs_again(run_cells):
    assert run_cells(PARAMETERS_CELL, "# Parameters\nmixtures = 8\n", START_CELL).mixtures == 8
    assert run_cells("# Parameters\nseed = 1\n", START_CELL).mixtures == DEFAULT_MIXTURE_COUNT
    assert run_cells(PARAMETERS_CELL, START_CELL).seed == 0


def test_start_may_be_called_in_parameters_cell(run_cells):
    run_cells(PARAMETERS_CELL + "\nmixtures = 4", START_CELL)
    cell = f"{PARAMETERS_CELL}\nmixtures = 8  # read by start(globals())\nrun = spk.start(globals())"
    assert run_cells(cell).mixtures == 8


def test_start_rejects_unknown_variable_but_allows_helpers(run_cells):
    with pytest.raises(InputError, match="did you mean mixtures"):
        run_cells(PARAMETERS_CELL + "\nmixture = 16", START_CELL)
    helpers = "\nimport math\n_bits = 3\ndef halve(n):\n    half = n // 2\n    return half\nmixtures = halve(2**_bits)"
    assert run_cells(PARAMETERS_CELL + helpers, START_CELL).mixtures == 4


def test_start_reads_parameters_under_nbval_without_history(tmp_path):
    assertion = "assert (run.settings.mixtures, run.settings.seed, run.settings.relevance) == (4, 3, 16)"
    sources = [PARAMETERS_CELL + "\nmixtures = 4", "# Parameters\nseed = 3\n", "relevance = 5", START_CELL, assertion]
    write_notebook(tmp_path / "input.ipynb", sources)
    command = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "input.ipynb"]
    assert "5 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200).stdout


def test_start_rejects_notebook_without_parameters_cell(run_cells):
    with pytest.raises(InputError, match="no parameters cell"):
        run_cells("mixtures = 4", START_CELL)


def test_start_reads_variables_of_script(tmp_path):
    namespace = {"mixtures": 4, "codecs": spklib.codecs, "other": 1, "out": tmp_path}
    assert spklib.start(namespace).settings.mixtures == 4


def test_start_rejects_misspelt_papermill_parameter():
    with pytest.raises(InputError, match="did you mean mixtures"):
        notebooks.execute_notebook(*notebooks.find_notebooks("02"), {"mixturs": 8})


def test_read_parameters_distinguishes_injected_cell_with_custom_comment_from_ordinary_cell(tmp_path):
    """Only a real kernel shows the difference, so one notebook runs the parameters cell once for each case."""
    injected_cell = PythonTranslator.codify({"corpus": "demo:8", "seed": 3}, "Overrides")
    cases = [
        (['corpus = "demo"\nmixtures = 4', injected_cell], (4, 3)),
        ([PARAMETERS_CELL, injected_cell, "seed = 5"], (256, 3)),
        ([PARAMETERS_CELL, "# Try a smaller model\nmixtures = 8"], (DEFAULT_MIXTURE_COUNT, 0)),
        ([PARAMETERS_CELL, "mixtures = 8\n"], (DEFAULT_MIXTURE_COUNT, 0)),
        ([PARAMETERS_CELL, "import math", "# A later cell\nmixtures = 8\n"], (DEFAULT_MIXTURE_COUNT, 0)),
    ]
    sources = ["from spklib.run.parameters import read_parameters\nfrom spklib.studies.settings import parse_settings"]
    print_cell = "settings = parse_settings(read_parameters(globals()))\nprint((settings.mixtures, settings.seed))"
    for cells, _ in cases:
        sources += [*cells, print_cell]
    write_notebook(tmp_path / "input.ipynb", sources)
    executed = notebooks.execute_notebook(tmp_path / "input.ipynb", {})
    printed_lines = "".join(output.text for cell in executed.cells for output in cell.outputs).splitlines()
    assert printed_lines == [str(expected) for _, expected in cases]
