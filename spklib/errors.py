"""The errors that users can fix themselves, and the validators that raise them."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_MAX_MESSAGE_COUNT = 20


class InputError(ValueError):
    """A file or a parameter cannot be used. The message names it and the fix."""

    @classmethod
    def from_messages(cls, heading: str, messages: list[str]) -> InputError:
        """Return one error with `heading` on its first line, and a line for each of `messages`."""
        return cls("\n  ".join([f"{heading}:", *messages]))


class UnavailableError(InputError):
    """A codec, a model or a corpus is not installed or was not requested.

    A study catches it, gives the affected rows the status "not run" with `reason`, and continues. `hint` says how to
    get what is missing.
    """

    def __init__(self, reason: str, hint: str = "") -> None:
        super().__init__(reason, hint)
        self.reason = reason
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.reason}. {self.hint}".strip()


def is_available(require: Callable[[], object]) -> bool:
    """Return whether `require()` passes without an UnavailableError."""
    try:
        require()
    except UnavailableError:
        return False
    return True


def truncate_errors(messages: list[str]) -> list[str]:
    """Return the first 20 of `messages`, and a line that counts the others if there are any."""
    omitted_count = len(messages) - _MAX_MESSAGE_COUNT
    if omitted_count <= 0:
        return messages
    return [*messages[:_MAX_MESSAGE_COUNT], f"and {omitted_count} more"]


def raise_if_errors(messages: list[str], heading: str) -> None:
    """Raise one InputError that lists all of `messages` under `heading`, unless there is none."""
    if messages:
        raise InputError.from_messages(heading, messages)


def validate_choice(parameter: str, value: Any, choices: Iterable[Any]) -> None:
    """Raise InputError unless `value` is one of `choices`. The message names the closest choice, or else all."""
    choices = list(choices)
    if value in choices:
        return
    names = [str(choice) for choice in choices if choice != ""]
    close_names = difflib.get_close_matches(str(value).lower(), names, 1)
    hint = f"did you mean {close_names[0]}?" if close_names else f"choose from {', '.join(names)}"
    raise InputError(f"unknown {parameter} {value!r}: {hint}")


def resolve_registry_entry[T](entry_type: type[T], value: Any, registry: Mapping[str, T]) -> T:
    """Return `value` if it is an `entry_type`, or else the entry of `registry` that it names."""
    if isinstance(value, entry_type):
        return value
    if callable(value):
        raise InputError(f"give the function a name, as {entry_type.__name__}(name, function)")
    validate_choice(entry_type.__name__.lower(), value, registry)
    return registry[value]
