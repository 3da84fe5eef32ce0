"""Detect functions, classes and constants of the package that were replaced in memory after their import.

Cache keys and run directories identify the code by its source files, so neither may take a result of such a patch.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any

_ABSENT = object()
# For each module: (qualified name, namespace, key, original value) of every binding that existed after its import.
_Binding = tuple[str, Mapping[Any, Any], Any, Any]
_bindings: dict[str, list[_Binding]] = {}
_function_states: dict[str, list[tuple[str, FunctionType, Any, Any]]] = {}
# For each global's key: the namespace and the original value in every module that has it.
_globals_by_key: dict[str, dict[str, tuple[Mapping[str, Any], Any]]] = defaultdict(dict)


def _get_original(key: str, value: Any) -> Any:
    """Return `value`, or the original if `from module import key` has just copied a patch of another module."""
    for namespace, original in list(_globals_by_key[key].values()):
        if namespace.get(key) is value:
            return original
    return value


def _iterate_bindings(module: ModuleType) -> Iterator[_Binding]:
    """Yield the module's globals, the items of its dictionaries, and the attributes of the classes that it defines."""
    for key, value in list(vars(module).items()):
        if key.startswith("__"):
            continue
        name = f"{module.__name__}.{key}"
        _globals_by_key[key].pop(module.__name__, None)  # the module may have been reloaded
        original = _get_original(key, value)
        _globals_by_key[key][module.__name__] = vars(module), original
        yield name, vars(module), key, original
        if type(value) is dict:
            yield from ((f"{name}[{item_key!r}]", value, item_key, item) for item_key, item in value.items())
        elif isinstance(value, type) and value.__module__ == module.__name__:
            attributes = vars(value)
            for attribute in dir(value):  # inherited ones too, since a patch may override them
                if not attribute.startswith("__") or attribute in ("__init__", "__call__"):
                    yield f"{name}.{attribute}", attributes, attribute, attributes.get(attribute, _ABSENT)


class _RecordingLoader(SourceFileLoader):
    """Records a module's bindings as soon as it has been executed."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        bindings = list(_iterate_bindings(module))
        _bindings[module.__name__] = bindings
        _function_states[module.__name__] = [
            (name, value, value.__code__, value.__defaults__)
            for name, _, _, value in bindings
            if isinstance(value, FunctionType) and value.__module__ == module.__name__
        ]


class _RecordingFinder:
    """Finds the package's modules as Python does, and gives them the recording loader."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith("spklib.") else None
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = _RecordingLoader(name, spec.loader.path)
        return spec


def install_import_hook() -> None:
    """Record the bindings of every module of the package that is imported from now on."""
    sys.meta_path.insert(0, _RecordingFinder())


def find_patched_names(*, excluded_modules: tuple[str, ...] = ()) -> list[str]:
    """Return the qualified names that no longer have their original values, outside modules with these prefixes."""
    names = []
    for module_name in list(_function_states):
        if module_name.startswith(excluded_modules):
            continue
        for name, namespace, key, original in _bindings[module_name]:
            if namespace.get(key, _ABSENT) is not original:
                names.append(name)
        for name, function, code, defaults in _function_states[module_name]:
            if function.__code__ is not code or function.__defaults__ is not defaults:
                names.append(name)
    return names
