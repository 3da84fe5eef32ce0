"""The students' copies of the notebooks, their own recording, and the names that the notebooks teach."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from spklib import InputError, audio, channels, codecs, corpus, demo, gmm
from spklib.cli import main
from spklib.display.writer import ReportWriter
from spklib.engine.estimates import Estimate
from spklib.engine.results import Results
from spklib.engine.trials import Scores
from spklib.outputs import Stored
from spklib.report import notebooks
from spklib.run.example import Example
from spklib.run.run import Run
from spklib.studies import Setup
from spklib.studies.settings import Settings

MANUAL_PAGES = ("library.md", "extending.md", "notebooks.md", "parameters.md")
# An attribute of a variable has no type in the source, so it counts as spklib's if one of these classes has it.
VALUE_TYPES = (
    Run, Settings, Setup, Example, ReportWriter, Stored, Results, Estimate, Scores, channels.Channel, codecs.Call,
    codecs.Codec, corpus.SpeakerSplit, corpus.Speaker, corpus.Recording, gmm.GMM, gmm.SufficientStatistics,
)  # fmt: skip


def test_init_student_removes_only_the_solutions(tmp_path):
    assert main(["init", str(tmp_path / "class"), "--student"]) == 0
    copy_paths = notebooks.find_notebooks(directory=tmp_path / "class")
    for original_path, copy_path in zip(notebooks.find_notebooks(), copy_paths, strict=True):
        original_cells = notebooks.read_notebook(original_path).cells
        expected = [cell for cell in original_cells if not cell.source.startswith("# Solution")]
        assert notebooks.read_notebook(copy_path).cells == expected
        assert "def solution" not in copy_path.read_text()


@pytest.mark.parametrize("number", ["01", "02", "03", "04"])
def test_notebook_uses_the_recording_parameter(number, tmp_path):
    path = tmp_path / "my *voice*.flac"
    audio.save(path, audio.resample(demo.utterance(70, 0), 8000, 44100), 44100)
    parameters = {"corpus": "demo:8", "mixtures": 4, "codecs": "g729", "trials": 10, "recording": str(path)}
    notebook = notebooks.execute_notebook(
        *notebooks.find_notebooks(number), parameters | {"out": str(tmp_path / "out")}
    )
    assert "the recording my" in str(notebook.cells)


@pytest.mark.parametrize("name", ["silent.wav", "absent.wav"])
def test_start_names_an_unusable_recording(start, tmp_path, name):
    audio.save(tmp_path / "silent.wav", np.zeros(16000))
    with pytest.raises(InputError, match=f"recording=.*{name}"):
        start(recording=tmp_path / name)


def list_spklib_names(source):
    """Return what `source` imports from spklib, each `module.member` that it uses, and its values' attributes."""
    nodes = list(ast.walk(ast.parse(source)))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("spklib")]
    imported_names = {alias.name for node in imports for alias in node.names}
    library_names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    members = {name for cls in VALUE_TYPES for name in [*dir(cls), *getattr(cls, "__annotations__", ())]}
    members -= {*dir(np.ndarray), *dir(pd.DataFrame), *dir(dict), *dir(str)}
    names = set(imported_names)
    for node in nodes:
        if not isinstance(node, ast.Attribute):
            continue
        *parents, name = ast.unparse(node).split(".")
        is_module_member = len(parents) == 1 and parents[0] in {*imported_names, "run"}
        if is_module_member or (len(parents) == 2 and parents[0] == "spk"):
            names.add(f"{parents[-1]}.{name}")
        elif parents == ["spk"] or (name in members and parents[0] not in library_names):
            names.add(name)
    return names


def test_list_spklib_names_finds_imports_members_and_attributes():
    source = "from spklib import gmm\ngmm.enrol(spk.features.static(x.mean()), run.example.utterance, np.ones(1))"
    assert list_spklib_names(source) == {"gmm", "gmm.enrol", "features", "features.static", "run.example", "utterance"}


@pytest.mark.parametrize("path", notebooks.find_notebooks("1,2,3,4,5,6,7,8,9,20"), ids=lambda path: path.stem)
def test_notebook_uses_only_documented_names(project, path):
    manual = "\n".join((project / "docs" / page).read_text() for page in MANUAL_PAGES)
    documented_code = "\n".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    source = "\n".join(cell.source for cell in notebooks.read_notebook(path).cells if cell.cell_type == "code")
    names = sorted(list_spklib_names(source))
    assert [name for name in names if not re.search(rf"\b{re.escape(name)}\b", documented_code)] == []
