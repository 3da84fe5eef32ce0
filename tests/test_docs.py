"""The manual agrees with the package, and its examples run."""

import operator
import re
from importlib import metadata
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import yaml

import spklib
from spklib.studies.settings import Settings

PROJECT = Path(__file__).parents[1]
PAGE_PATHS = [*sorted(PROJECT.glob("docs/*.md")), PROJECT / "README.md", PROJECT / "data/README.md"]
FILE_SUFFIXES = ("py", "md", "json", "csv", "npz", "html", "pdf", "txt", "lock")


def test_citation_agrees_with_package_metadata():
    citation = yaml.safe_load((PROJECT / "CITATION.cff").read_text())
    package = metadata.metadata("spklib")
    assert citation["version"] == package["Version"]
    assert citation["license"] == package["License-Expression"]


def test_manual_lists_every_parameter():
    documented_names = re.findall(r"^\| `(\w+)`", (PROJECT / "docs/parameters.md").read_text(), re.MULTILINE)
    assert set(Settings.model_fields) <= set(documented_names)


@pytest.mark.parametrize("path", PAGE_PATHS, ids=lambda path: path.relative_to(PROJECT).as_posix())
def test_names_in_manual_exist(path, start):
    roots = {name: getattr(spklib, name) for name in spklib.__all__} | {"spk": spklib, "spklib": spklib, "run": start()}
    roots["gallery"] = spklib.Gallery("robust")
    missing_names = []
    for root, attributes in re.findall(r"`(\w+)\.([\w.]*\w)", path.read_text()):
        if root in roots and attributes not in FILE_SUFFIXES:
            try:
                operator.attrgetter(attributes)(roots[root])
            except AttributeError:
                missing_names.append(f"{root}.{attributes}")
    assert missing_names == []


@pytest.mark.parametrize("name", ["library.md", "benchmarks.md", "codecs.md", "extending.md", "backends.md"])
def test_examples_in_manual_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPKLIB_RUNS", str(tmp_path / "runs"))
    examples = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / name).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
    plt.close("all")
