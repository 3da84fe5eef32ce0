"""Tests of `spklib.fusion`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spklib import InputError, fusion


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("vote", [2, 2, 0]), ("borda", [4, 6, 2]), ("sum", [2, 3, 1]), ("product", [0, 0.25, 0]), ("max", [1, 1, 0.5])],
)
def test_fuse_matches_worked_example(rule, expected):
    scores = np.array([[[3, 2, 1]], [[3, 2, 1]], [[0, 10, 5]], [[1, 3, 2]]])
    assert_array_equal(fusion.fuse(scores, rule), [expected])


@given(st.integers(0, 999), st.integers(3, 12), st.sampled_from(fusion.SCORE_RULES))
def test_fuse_is_equivariant_to_speaker_order(seed, speaker_count, rule):
    rng = np.random.default_rng(seed)
    scores = np.round(rng.normal(size=(2, speaker_count, speaker_count)) + 2 * np.eye(speaker_count), 1)
    order = rng.permutation(speaker_count)
    assert_allclose(fusion.fuse(scores[:, :, order], rule), fusion.fuse(scores, rule)[:, order])


def test_fuse_rejects_different_shapes():
    with pytest.raises(InputError, match=r"one shape, got shapes \[\(2, 3\), \(3, 3\)\]"):
        fusion.fuse([np.zeros((2, 3)), np.zeros((3, 3))], "sum")


def test_normalise_by_class_scales_each_class_to_unit_range():
    scores = np.array([[10, 1], [3, 20]])
    assert_array_equal(fusion.normalise_by_class(scores, np.eye(2, dtype=bool)), [[0, 0], [1, 1]])
