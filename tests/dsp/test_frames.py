"""Tests of `spklib.dsp.frames`."""

import pytest

from spklib import InputError
from spklib.dsp.frames import FrontEnd


@pytest.mark.parametrize(
    ("band", "message"),
    [
        ({"low_hz": -1}, "low_hz must not be negative, got -1"),
        ({"low_hz": 500, "high_hz": 400}, "high_hz must exceed low_hz=500, got 400"),
        ({"high_hz": 4001}, "high_hz must be at most half the sample rate, got 4001"),
    ],
)
def test_front_end_rejects_invalid_band(band, message):
    with pytest.raises(InputError, match=message):
        FrontEnd(**band)
