"""Check a notebook's written findings against the published run, and load its functions for testing."""

import ast
import re
from pathlib import Path
from types import ModuleType

import nbformat

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
# A measured number has a decimal point or a unit. A codec's name, a link and a table's number hold none.
_NOT_MEASURED = re.compile(
    r"G\.7\d\d(\.\d)?|(AMR|EVS)(-[NW]B)? \d+\.\d+|\]\([^)]*\)|95% |(?i:table|figure|section|equation)s? [\d.]+"
)
_MEASURED = re.compile(r"\d+\.\d+|\d+(?=%| points?\b| times\b)")


def _read_cells(notebook_number):
    [path] = NOTEBOOK_DIRECTORY.glob(f"{notebook_number}_*.ipynb")
    return nbformat.read(path, 4).cells


def _is_definition(statement):
    if isinstance(statement, ast.Assign):
        return all(isinstance(target, ast.Name) and target.id.isupper() for target in statement.targets)
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef)


def load_definitions(notebook_number):
    """Return a module with a notebook's imports, constants and functions, without running its experiments."""
    module = ModuleType(f"notebook_{notebook_number}")
    for cell in _read_cells(notebook_number):
        if cell.cell_type == "code":
            definitions = list(filter(_is_definition, ast.parse(cell.source).body))
            exec(compile(ast.Module(definitions, []), module.__name__, "exec"), vars(module))
    return module


class WrittenFindings:
    """The text of a notebook's cells that are tagged `findings`, which remembers the phrases that were checked."""

    def __init__(self, notebook_number):
        cells = [cell for cell in _read_cells(notebook_number) if "findings" in cell.metadata.get("tags", ())]
        assert cells, f"notebook {notebook_number} has no cell that is tagged findings"
        self.text = " ".join(" ".join(cell.source for cell in cells).split())
        self._unchecked_text = self.text

    def assert_says(self, phrase, is_supported=True):
        """Assert that the text holds `phrase`, whose numbers come from the published run, and that it is true."""
        assert phrase in self.text, f"the findings do not say {phrase!r}"
        assert is_supported, f"the published run does not support {phrase!r}"
        self._unchecked_text = self._unchecked_text.replace(phrase, " ")

    def assert_all_numbers_checked(self):
        """Assert that every measured number of the text was part of a checked phrase."""
        unchecked_numbers = _MEASURED.findall(_NOT_MEASURED.sub(" ", self._unchecked_text))
        assert not unchecked_numbers, f"no test checks these numbers of the findings: {unchecked_numbers}"
