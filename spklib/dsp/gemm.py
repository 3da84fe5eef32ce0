"""General matrix multiplication (GEMM) of frames' terms by components' coefficients, where a GMM spends its time.

BLAS is not used: it would copy both operands, which is costly for matrices this small, and each BLAS rounds
differently.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from spklib.dsp import simd
from spklib.dsp.simd import WIDTH

# The right operand of a product, as float32 panels of WIDTH columns, shape (panel_count, term_count, WIDTH).
# Its first row multiplies the constant term 1.
type PackedMatrix = np.ndarray

TILE_ROW_COUNT = 4  # rows whose sums are held in registers together
PADDING_VALUE = -1e30  # the product in a padding column, which is never a row's maximum

# numba invalidates a cached kernel only when the kernel's own file changes, so its name carries these files' checksum.
_SHARED_KERNEL_FILES = ("simd.py", "gemm.py", "gmm_kernels.py")
_SOURCE_CHECKSUM = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED_KERNEL_FILES))


def compile_kernel(function: Callable) -> Any:
    """Compile and cache a function that may call those of `simd`, `gemm` and `gmm_kernels`."""
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:x}"
    return numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function)


def pack_matrix(coefficients: np.ndarray) -> PackedMatrix:
    """Pack `coefficients`, shape (term_count, column_count), into panels."""
    term_count, column_count = coefficients.shape
    padded = np.zeros((term_count, simd.round_up_to_width(column_count)), np.float32)
    padded[0] = PADDING_VALUE
    padded[:, :column_count] = coefficients
    return np.ascontiguousarray(padded.reshape(term_count, -1, WIDTH).swapaxes(0, 1))


@numba.njit(inline="always")
def count_columns(matrix: PackedMatrix) -> int:
    """Return the number of columns of `matrix`, including the padding."""
    return len(matrix) * WIDTH


@compile_kernel
def multiply(terms: np.ndarray, matrix: PackedMatrix) -> np.ndarray:
    """Return terms @ matrix as float32, shape (row_count, padded column_count). Each row of `terms` starts with 1."""
    tile_count = -(-len(terms) // TILE_ROW_COUNT)
    products = np.empty((tile_count * TILE_ROW_COUNT, count_columns(matrix)), np.float32)
    multiply_rows(terms, np.arange(len(terms)), matrix, 0, products)
    return products[: len(terms)]


@compile_kernel
def multiply_rows(
    terms: np.ndarray, row_indices: np.ndarray, matrix: PackedMatrix, first_panel: int, out: np.ndarray
) -> None:
    """Set out[i] = terms[row_indices[i]] @ matrix, for as many columns from `first_panel` on as `out` has.

    The row count of `out` is rounded up to a multiple of TILE_ROW_COUNT.
    """
    term_count = matrix.shape[1]
    last_index = len(row_indices) - 1
    column_count = out.shape[1]
    for i in range(0, len(row_indices), TILE_ROW_COUNT):
        row_0 = np.uint64(row_indices[i])
        row_1 = np.uint64(row_indices[min(i + 1, last_index)])
        row_2 = np.uint64(row_indices[min(i + 2, last_index)])
        row_3 = np.uint64(row_indices[min(i + 3, last_index)])
        for column in range(0, column_count, WIDTH):
            panel_start = (first_panel * WIDTH + column) * term_count
            sum_0 = sum_1 = sum_2 = sum_3 = simd.load(matrix, panel_start)
            for j in range(1, term_count):
                coefficients = simd.load(matrix, panel_start + j * WIDTH)
                sum_0 = simd.add_scaled(sum_0, coefficients, terms[row_0, j])
                sum_1 = simd.add_scaled(sum_1, coefficients, terms[row_1, j])
                sum_2 = simd.add_scaled(sum_2, coefficients, terms[row_2, j])
                sum_3 = simd.add_scaled(sum_3, coefficients, terms[row_3, j])
            for n, sums in enumerate((sum_0, sum_1, sum_2, sum_3)):
                simd.store(out, (i + n) * column_count + column, sums)
