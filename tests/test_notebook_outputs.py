"""nbval's comparison accepts another processor's rounding and rejects a changed conclusion."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spklib.engine.estimates import format_interval
from tests.notebook_outputs import Output


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ("gain 0.1", "gain −0.1"),
        ("gain 0.1", "gain -0.1"),
        ("0.1 (−5.0 to 5.0)", "−0.1 (−5.0 to 5.0)"),
        ("p 0.049", "p 0.051"),
        ("p 0.049", "p 0.050"),
        ("EER 0.3", "EER 0.5"),
        ("0.3 (0.0 to 9.0)", "0.5 (0.0 to 9.0)"),
        ("2.0 (0.1 to 4.0)", "2.0 (0.0 to 4.0)"),
        ("−2.0 (−4.0 to −0.1, unpaired)", "−2.0 (−4.0 to 0.0, unpaired)"),
        ("2.0 (0.1 to ∞)", "2.0 (0.0 to ∞)"),
        ("ISR 90.0", "ISR 91.0"),
        ("12 claims hold", "13 claims hold"),
        ("holds", "cannot tell"),
    ],
)
def test_changed_conclusion_is_rejected(expected, actual):
    assert Output(expected) != Output(actual)
    assert Output(actual) != Output(expected)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ("EER 0.3", "EER 0.4"),
        ("gain 0.0", "gain −0.1"),
        ("p 0.012", "p 0.014"),
        ("ISR 90.0", "ISR 90.3"),
        ("12.5 (6.2 to 21.9)", "12.8 (6.9 to 21.9)"),
        ('<audio src="base64,AAAA">', '<audio src="base64,AB+/">'),
    ],
)
def test_rounding_is_accepted(expected, actual):
    assert Output(expected) == Output(actual)
    assert Output(actual) == Output(expected)


@given(st.floats(0.2, 100), st.floats(-1e-3, 1e-3), st.sampled_from([-1, 1]), st.sampled_from([".1f", ".2f"]))
def test_small_error_is_accepted_and_a_sign_change_is_not(magnitude, error, sign, spec):
    def format_output(value):
        return Output(format_interval(value, value - magnitude / 2, value + magnitude / 2, spec))

    assert format_output(sign * magnitude) == format_output(sign * magnitude + error)
    assert format_output(sign * magnitude) != format_output(-sign * magnitude)
