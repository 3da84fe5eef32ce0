"""Tests of `spklib.dsp.gmm_kernels`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from spklib.dsp import gmm_kernels


@given(st.integers(1, 30), st.sampled_from([16, 80, 256]), st.sampled_from([0, 1, 20]), st.integers(0, 99))
def test_compute_posteriors_matches_softmax_within_beam(frame_count, mixture_count, deviation, seed):
    log_joint = np.random.default_rng(seed).normal(-50, deviation, (frame_count, mixture_count)).astype(np.float32)
    is_in_beam = log_joint >= log_joint.max(axis=1, keepdims=True) - gmm_kernels.EM_BEAM
    pruned = np.where(is_in_beam, log_joint.astype(float), -np.inf)
    (offsets, components, values), total_log_likelihood = gmm_kernels.compute_posteriors(log_joint)
    actual = csr_array((values[: offsets[-1]], components[: offsets[-1]], offsets), shape=pruned.shape)
    assert_allclose(actual.toarray(), softmax(pruned, axis=1), rtol=2e-4)
    assert_allclose(total_log_likelihood, logsumexp(pruned, axis=1).sum(), rtol=0, atol=1e-4 * frame_count)


@given(st.integers(1, 400), st.integers(0, 99))
def test_sum_logs_by_group_matches_numpy(row_count, seed):
    rng = np.random.default_rng(seed)
    values = np.exp(rng.uniform(-80, 80, (row_count, 16))).astype(np.float32)
    values[:, 0] = np.nextafter(np.float32(2), np.float32(0))  # the largest mantissa
    group_indices = np.sort(rng.integers(2, size=row_count))
    logs = np.log(values, dtype=float)
    expected = [logs[group_indices == group].sum(axis=0) for group in range(group_indices.max() + 1)]
    assert_allclose(gmm_kernels.sum_logs_by_group(values, group_indices, 16), expected, atol=1e-4)
