"""The steps that the dequantisers of G.723.1, G.729 and AMR share.

These codecs transmit an LP filter as line spectral frequencies (LSFs). Their cosines are line spectral pairs (LSPs).
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numba
import numpy as np

TABLES = json.loads(Path(__file__).with_name("quantisers.json").read_text(encoding="utf-8"))
INITIAL_LSP = np.array(TABLES["initial_lsp"]) / 2**15  # The state of G.729 and AMR before the first frame.


def load_tables(standard: str) -> dict[str, np.ndarray]:
    """Return the quantiser tables of `standard` ("g723_1", "g729" or "amr") as floats, in its fixed-point units."""
    return {name: np.array(values, float) for name, values in TABLES[standard].items()}


def read_bit_fields(
    packets: np.ndarray, field_positions: Iterable[Sequence[int]], *, bit_order: Literal["big", "little"] = "big"
) -> list[np.ndarray]:
    """Read unsigned integer fields from every packet.

    Parameters
    ----------
    packets : ndarray of uint8, shape (frame_count, packet_size)
        One packet in each row.
    field_positions : iterable of sequences of int
        For each field, the positions of its bits in a packet, the most significant first.
    bit_order : {"big", "little"}
        Whether position 0 is the highest or the lowest bit of the first byte.

    Returns
    -------
    list of ndarray of int, each of shape (frame_count,)

    Examples
    --------
    >>> read_bit_fields(np.array([[0b1010_0011]], np.uint8), [range(4), [7, 0]])
    [array([10]), array([3])]
    """
    bits = np.unpackbits(packets, axis=1, bitorder=bit_order)
    return [bits[:, list(positions)] @ (1 << np.arange(len(positions))[::-1]) for positions in field_positions]


def interpolate_subframes(vectors: np.ndarray, initial_vector: np.ndarray, subframes_per_vector: int) -> np.ndarray:
    """Interpolate linearly from each transmitted vector's predecessor to that vector.

    Parameters
    ----------
    vectors : ndarray, shape (vector_count, order)
        The transmitted LSFs or LSPs.
    initial_vector : ndarray, shape (order,)
        The predecessor of the first vector.
    subframes_per_vector : int
        The number of interpolation steps. The last step equals the transmitted vector.

    Returns
    -------
    ndarray, shape (vector_count * subframes_per_vector, order)
    """
    previous_vectors = np.vstack([initial_vector, vectors[:-1]])[:, None]
    weights = np.arange(1, subframes_per_vector + 1)[:, None] / subframes_per_vector
    return (previous_vectors + weights * (vectors[:, None] - previous_vectors)).reshape(-1, vectors.shape[1])


@numba.njit(cache=True, nogil=True)
def convert_to_lpc(lsps: np.ndarray) -> np.ndarray:
    """Convert LSPs, shape (filter_count, order), to LP coefficients, shape (filter_count, order + 1).

    A(z) = (P(z) + Q(z)) / 2, where P and Q have their zeros on the unit circle at alternate LSFs. `order` is even.
    """
    filter_count, order = lsps.shape
    filters = np.zeros((filter_count, order + 1))
    polynomial = np.empty(order + 1)
    for row in range(filter_count):
        for parity in range(2):
            # P has a fixed zero at z = -1, and Q at z = 1.
            polynomial[:] = 0
            polynomial[0] = 1
            polynomial[1] = 1 - 2 * parity
            for k in range(parity, order, 2):  # Multiply by 1 - 2 cos(w) / z + 1 / z**2.
                factor = -2 * lsps[row, k]
                for i in range(order, 1, -1):
                    polynomial[i] += factor * polynomial[i - 1] + polynomial[i - 2]
                polynomial[1] += factor
            for i in range(order + 1):
                filters[row, i] += polynomial[i] / 2
    return filters
