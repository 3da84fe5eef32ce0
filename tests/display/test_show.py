"""Test the text that the notebooks display."""

import numpy as np
import pytest

from spklib import show


@pytest.mark.parametrize(("p_value", "expected"), [(4e-4, "< 0.001"), (0, "< 0.001"), (0.0312, "0.031"), (np.nan, "")])
def test_format_p_value_never_rounds_to_zero(p_value, expected):
    assert show.format_p_value(p_value) == expected
