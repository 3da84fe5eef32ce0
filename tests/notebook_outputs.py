"""Compare a notebook's stored output with a fresh one: rounding may differ, but a conclusion may not."""

import re
from dataclasses import dataclass

SIGNIFICANCE_LEVEL = 0.05
MAX_RELATIVE_CHANGE = 0.25

_DECIMAL = re.compile(r"([−-]?\d+\.\d+)")
_INTERVAL = re.compile(r"([−-]?\d+\.\d+) \(([−-]?\d+\.\d+) to ([−-]?\d+\.\d+|∞)")
_AUDIO = re.compile(r"base64,[\w+/=]+")


@dataclass(frozen=True)
class PrintedNumber:
    """A decimal in an output. `interval` is the confidence interval that it belongs to, as an end or as its value."""

    value: float
    decimal_count: int
    interval: tuple[float, float] | None


def parse_number(text):
    return float(text.replace("−", "-").replace("∞", "inf"))


def parse_output(text):
    """Return the pieces of `text` between its decimals, and the decimals."""
    text = _AUDIO.sub("", text)
    intervals_by_offset = {}
    for match in _INTERVAL.finditer(text):
        for group in (1, 2, 3):
            intervals_by_offset[match.start(group)] = (parse_number(match[2]), parse_number(match[3]))
    numbers = [
        PrintedNumber(parse_number(match[0]), len(match[0].partition(".")[2]), intervals_by_offset.get(match.start()))
        for match in _DECIMAL.finditer(text)
    ]
    return _DECIMAL.split(text)[::2], numbers


def contains_zero(interval):
    return interval[0] <= 0 <= interval[1]


def has_same_conclusion(expected, actual):
    """Return whether two numbers agree in sign, in their side of 0.05, and in whether their interval contains zero."""
    if expected.value * actual.value < 0:
        return False
    if expected.interval:
        return contains_zero(expected.interval) == contains_zero(actual.interval)
    may_be_p_value = expected.decimal_count >= 2
    return not may_be_p_value or (expected.value < SIGNIFICANCE_LEVEL) == (actual.value < SIGNIFICANCE_LEVEL)


def is_within_rounding(expected, actual):
    """Return whether two numbers differ by no more than another processor's rounding can cause.

    One unit of the last digit is always allowed. Rounding can also move one score past another, so two units, 0.5%
    of the value or 5% of its interval's width are allowed too, up to MAX_RELATIVE_CHANGE of the value.
    """
    unit = 10.0**-expected.decimal_count
    magnitude = max(abs(expected.value), abs(actual.value))
    low, high = expected.interval or (0, 0)
    width = high - low if high < float("inf") else 0
    tolerance = min(max(2 * unit, 0.005 * magnitude, 0.05 * width), MAX_RELATIVE_CHANGE * magnitude)
    return abs(expected.value - actual.value) <= 1.001 * max(unit, tolerance)


class Output(str):
    """Text that equals another if its words and integers do, and its decimals differ only by rounding."""

    def __eq__(self, other):
        expected_words, expected_numbers = parse_output(self)
        actual_words, actual_numbers = parse_output(other)
        if expected_words != actual_words:
            return False
        pairs = zip(expected_numbers, actual_numbers, strict=True)
        return all(has_same_conclusion(*pair) and is_within_rounding(*pair) for pair in pairs)

    def __ne__(self, other):
        return not self == other

    __hash__ = str.__hash__
