"""Read a notebook's parameters from its parameters cell and papermill's injected cell, and from nowhere else."""

import ast
import linecache
from itertools import pairwise, takewhile
from types import ModuleType
from typing import Any

from spklib.errors import InputError
from spklib.studies.settings import Settings

MARK = "# Parameters:"  # a kernel cannot see a cell's tags, so the cell's first line says what it is
_DEFAULT_INJECTED_HEADER = "# Parameters"


def _parse_statements(cell: str) -> ast.Module:
    """Return the statements of `cell` before any that passes globals(), which would start the run again."""
    try:
        body = ast.parse(cell).body
    except SyntaxError:  # the history keeps cells that never ran
        body = []
    return ast.Module(list(takewhile(lambda statement: "globals()" not in ast.unparse(statement), body)), [])


def _find_assigned_names(cell: str) -> set[str]:
    nodes = ast.walk(_parse_statements(cell))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _read_history(namespace: dict[str, Any]) -> list[str]:
    """Return the cells that were run, oldest first. Without a history, as under nbval, `linecache` has them."""
    if any(namespace["In"]):
        return namespace["In"]
    return ["".join(entry[2]) for entry in list(linecache.cache.values()) if len(entry) == 4 and entry[1] is None]


def _get_header(cell: str) -> str:
    return cell.partition("\n")[0]


def _has_injected_form(cell: str) -> bool:
    """Return whether `cell` was run as papermill writes it: a comment, only assignments, and a final newline."""
    from ipykernel.compiler import get_file_name  # slow to import outside a kernel

    statements = _parse_statements(cell).body
    if not cell.startswith("# ") or not statements:
        return False
    # The history drops the final newline, but the kernel caches each cell under a hash of its exact source.
    has_final_newline = get_file_name(cell.rstrip("\n") + "\n") in linecache.cache
    return has_final_newline and all(isinstance(statement, ast.Assign) for statement in statements)


def _find_injected_headers(history: list[str]) -> set[str]:
    """Return the first lines that mark an injected cell, whose comment papermill's caller may choose.

    papermill puts the injected cell directly after the parameters cell, so only that position can add a header.
    """
    headers = {_DEFAULT_INJECTED_HEADER}
    has_marked_cell = any(cell.startswith(MARK) for cell in history)
    for previous_cell, cell in pairwise(history):
        if has_marked_cell:
            follows_parameters = previous_cell.startswith(MARK)
        else:
            follows_parameters = "corpus" in _find_assigned_names(previous_cell)
        if follows_parameters and _get_header(cell) != _get_header(previous_cell) and _has_injected_form(cell):
            headers.add(_get_header(cell))
    return headers


def _select_parameter_cells(history: list[str]) -> list[str]:
    """Return the parameters cell as it was last run, and the last injected cell that was run after it."""
    injected_headers = _find_injected_headers(history)
    ordinary_cells = {index: cell for index, cell in enumerate(history) if _get_header(cell) not in injected_headers}
    indices = [index for index, cell in ordinary_cells.items() if cell.startswith(MARK)]
    indices = indices or [index for index, cell in ordinary_cells.items() if "corpus" in _find_assigned_names(cell)]
    if not indices:
        raise InputError(f"no parameters cell has been run: begin it with `{MARK}`, colon included, and run it first")
    injected_cells = [cell for cell in history[indices[-1] :] if _get_header(cell) in injected_headers]
    return [history[indices[-1]], *injected_cells[-1:]]


def read_parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters of the notebook or script whose `globals()` is `namespace`.

    In a notebook they are the variables that the two cells assign, including misspelt ones and excluding those that
    begin with _. The cells are executed again in a separate namespace, because later cells may have changed their
    variables. In a script they are the variables that have a parameter's name.

    Raises InputError if a notebook has not run a parameters cell.
    """
    if "In" not in namespace:
        variables = {name: value for name, value in namespace.items() if not isinstance(value, ModuleType)}
        return {name: variables[name] for name in Settings.model_fields if name in variables}
    values: dict[str, Any] = {}
    cells = _select_parameter_cells(_read_history(namespace))
    for cell in cells:
        exec(compile(_parse_statements(cell), "<parameters>", "exec"), namespace, values)
    assigned_names = set().union(*map(_find_assigned_names, cells))
    return {name: value for name, value in values.items() if name in assigned_names and not name.startswith("_")}
