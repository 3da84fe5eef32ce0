import numpy as np
import pytest
from numpy.testing import assert_allclose

from spklib.codecs import lsp


@pytest.mark.parametrize(("parity", "sign"), [(0, 1), (1, -1)], ids=["sum", "difference"])
def test_convert_to_lpc_puts_zeros_of_sum_and_difference_polynomials_at_lsfs(parity, sign):
    lsfs = np.sort(np.random.default_rng(0).uniform(0.1, 3, 10))
    [coefficients] = lsp.convert_to_lpc(np.cos(lsfs)[None])
    padded_coefficients = np.append(coefficients, 0)
    polynomial = padded_coefficients + sign * padded_coefficients[::-1]
    assert_allclose(np.polyval(polynomial, np.exp(1j * lsfs[parity::2])), 0, atol=1e-9)
