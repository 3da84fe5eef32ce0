"""Tests of what `??` shows a student for the public functions of the maths modules."""

import inspect
import re

import numba.extending
import pytest

from spklib import enhance, features, fusion, gmm, metrics

PUBLIC_FUNCTIONS = {
    f"{module.__name__}.{name}": value
    for module in (enhance, features, fusion, gmm, metrics)
    for name, value in vars(module).items()
    if not name.startswith("_")
    and (inspect.isfunction(value) or numba.extending.is_jitted(value))
    and value.__module__ == module.__name__
}


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_docstring_names_existing_notebook(project, name):
    notebook_numbers = {path.name[:2] for path in (project / "notebooks").glob("*.ipynb")}
    cited_numbers = set(re.findall(r"notebook (\d\d)", PUBLIC_FUNCTIONS[name].__doc__))
    assert cited_numbers
    assert cited_numbers <= notebook_numbers


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_docstring_documents_every_parameter(name):
    function = PUBLIC_FUNCTIONS[name]
    section = inspect.getdoc(function).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^\w[\w, ]*", section, re.MULTILINE)
    assert re.findall(r"\w+", " ".join(entries)) == list(inspect.signature(function).parameters)


def test_no_public_function_is_compiled():
    assert [name for name, function in PUBLIC_FUNCTIONS.items() if numba.extending.is_jitted(function)] == []
