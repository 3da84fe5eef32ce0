"""The exercises' feedback. nbval runs every solution against its check."""

import numpy as np
import pytest

from spklib.teaching import Checker, checker


@pytest.mark.parametrize(
    ("answer", "expected", "message"),
    [
        (None, 12.5, "Not answered"),
        (12.5, 12.5, "Right"),
        (np.float32(12.501), 12.5, "Right"),
        (0.125, 12.5, "in percent"),
        (-12.5, 12.5, "the sign"),
        (13, 12.5, "four digits"),
        (40, 12.5, "not the value"),
        ("many", 12.5, "one number"),
        ([12.5, 12.5], 12.5, "one number"),
        (1, np.ones(3), "shape (3,)"),
        (np.nan, 12.5, "not the value"),
        (" MFCC ", {"mfcc"}, "Right"),
        ("cep", {"mfcc"}, "not the one"),
        (3, {"mfcc"}, "Give a name"),
    ],
)
def test_format_feedback_gives_a_hint_without_the_expected_value(answer, expected, message):
    feedback = checker.format_feedback(answer, expected)
    assert message in feedback
    assert "12" not in feedback
    assert "mfcc" not in feedback


def test_assert_correct_raises_only_for_a_wrong_solution():
    check = Checker("10", {})
    check.assert_correct(1, np.log(1000))
    with pytest.raises(AssertionError, match="exercise 1"):
        check.assert_correct(1, np.log(100))
