"""Tests of `spklib.dsp.gemm`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_array_less

from spklib.dsp import gemm, k_means, simd


@given(st.integers(1, 20), st.integers(1, 80), st.integers(1, 50), st.sampled_from([1e-6, 1, 1e6]))
def test_multiply_rows_matches_numpy(row_count, term_count, column_count, magnitude):
    rng = np.random.default_rng([row_count, term_count, column_count])
    terms = rng.standard_normal((30, term_count), np.float32)
    coefficients = magnitude * rng.standard_normal((1 + term_count, column_count), np.float32)
    row_indices = rng.integers(30, size=row_count)
    expected = terms[row_indices].astype(float) @ coefficients[1:] + coefficients[0]
    norm_products = np.outer(np.linalg.norm(terms[row_indices], axis=1), np.linalg.norm(coefficients, axis=0))

    actual = np.zeros((20, simd.round_up_to_width(column_count)), np.float32)
    gemm.multiply_rows(np.insert(terms, 0, 1, axis=1), row_indices, gemm.pack_matrix(coefficients), 0, actual)
    assert_array_less(np.abs(actual[:row_count, :column_count] - expected), 1e-6 * (norm_products + magnitude))


@given(st.integers(1, 80), st.integers(0, 99))
def test_multiply_is_exact_on_k_means_grid(dimension_count, seed):
    vectors = np.random.default_rng(seed).standard_normal((19, dimension_count))
    points = np.rint(vectors * k_means.MAX_GRID_NORM / np.linalg.norm(vectors, axis=1).max()).astype(int)
    terms = np.insert(points, 0, 1, axis=1)
    coefficients = np.vstack([-(points**2).sum(axis=1), 2 * points.T])
    matrix = gemm.pack_matrix(coefficients)
    actual = gemm.multiply(np.ascontiguousarray(terms, np.float32), matrix)
    assert_array_equal(actual[:, :19], terms @ coefficients)
