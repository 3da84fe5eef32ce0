"""Check a student's answer to an exercise, without revealing the expected one."""

import inspect
from typing import Any

import numpy as np

from spklib.display import show
from spklib.errors import validate_choice
from spklib.teaching.answers import ANSWERS

_CORRECT = "**Right.**"
_UNANSWERED = "*Not answered yet.*"
_RELATIVE_TOLERANCE = 2e-3
_ABSOLUTE_TOLERANCE = 1e-3
_ROUNDING_TOLERANCE = 0.05  # the relative error below which a wrong answer is taken to be rounded too coarsely


def _is_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    return np.allclose(actual, expected, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE, equal_nan=True)


def _find_name_hint(answer: Any, expected_names: set[str]) -> str | None:
    """Return a hint for a wrong `answer`, or None if it is one of `expected_names`."""
    if not isinstance(answer, str):
        return "Give a name, in quotes."
    if answer.strip().lower() not in expected_names:
        return "That is not the one."
    return None


def _find_numeric_hint(answer: Any, expected: np.ndarray) -> str | None:
    """Return a hint for a wrong `answer`, or None if it is close to `expected`."""
    shape_hint = f"Give an array of shape {expected.shape}." if expected.ndim else "Give one number."
    try:
        actual = np.asarray(answer, float)
    except TypeError, ValueError:
        return shape_hint
    if actual.shape != expected.shape:
        return shape_hint
    if _is_close(actual, expected):
        return None
    if _is_close(100 * actual, expected):
        return "Give it in percent."
    if _is_close(-actual, expected):
        return "Look at the sign."
    if np.allclose(actual, expected, rtol=_ROUNDING_TOLERANCE):
        return "Keep at least four digits."
    return "That is not the value."


def format_feedback(answer: Any, expected: Any) -> str:
    """Return Markdown that says whether `answer` is correct, with a hint if it is not.

    Parameters
    ----------
    answer : object
        The student's answer. None means that there is none yet.
    expected : float, array_like or set of str
        The correct value, or the set of correct names in lower case.

    Returns
    -------
    str
        It never contains the expected value.

    Examples
    --------
    >>> format_feedback(0.125, 12.5)
    '**Not yet.** Give it in percent.'
    """
    if answer is None:
        return _UNANSWERED
    if isinstance(expected, set):
        hint = _find_name_hint(answer, expected)
    else:
        hint = _find_numeric_hint(answer, np.asarray(expected, float))
    return f"**Not yet.** {hint}" if hint else _CORRECT


class Checker:
    """The checks of one notebook's exercises: `check = Checker("05", globals())`, and then `check(1, answer)`.

    Parameters
    ----------
    notebook : str
        The notebook's two-digit number.
    variables : dict
        Its `globals()`. They are copied, so assigning to one of these names later does not change an expected answer.

    Raises
    ------
    InputError
        If that notebook has no exercises.
    """

    def __init__(self, notebook: str, variables: dict[str, Any]) -> None:
        validate_choice("notebook", notebook, ANSWERS)
        self._answer_functions = dict(enumerate(ANSWERS[notebook], start=1))
        self._variables = dict(variables)

    def _check_answer(self, exercise: int, answer: Any) -> str:
        validate_choice("exercise", exercise, self._answer_functions)
        if answer is None:  # the expected answer may be slow to compute
            return _UNANSWERED
        compute_expected = self._answer_functions[exercise]
        arguments = [self._variables[name] for name in inspect.signature(compute_expected).parameters]
        return format_feedback(answer, compute_expected(*arguments))

    def __call__(self, exercise: int, answer: Any) -> None:
        """Display whether `answer` is correct for `exercise`, which counts from 1."""
        show.display_markdown(self._check_answer(exercise, answer))

    def assert_correct(self, exercise: int, answer: Any) -> None:
        """Raise AssertionError unless `answer` is correct. It displays nothing, so a solution's cell has no output."""
        feedback = self._check_answer(exercise, answer)
        if feedback != _CORRECT:
            raise AssertionError(f"the solution of exercise {exercise} disagrees with its check: {feedback}")
