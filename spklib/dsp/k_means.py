"""The steps of Lloyd's algorithm for `gmm.run_k_means`, in exact integer arithmetic (notebook 03)."""

import numba
import numpy as np

from spklib._utils import parallel
from spklib.dsp import gemm, gmm_kernels
from spklib.dsp.gemm import PackedMatrix, compile_kernel
from spklib.dsp.gmm_kernels import TILE_FRAME_COUNT, split_into_chunks

MAX_GRID_NORM = 2000  # of a frame on the integer grid; products up to 3 × 2000² are exact in float32


class Clustering:
    """An assignment of frames to clusters. Centroids are on an integer grid, to which the frames are rounded too.

    Parameters
    ----------
    frames : ndarray, shape (frame_count, dimension_count)
        Finite, contiguous float32.
    cluster_count : int
        The number of centroids.
    """

    def __init__(self, frames: np.ndarray, cluster_count: int) -> None:
        self._frames = frames
        self._centre = frames.mean(axis=0, dtype=np.float64).astype(np.float32)
        max_norm = float(np.sqrt(max(parallel.parallel_map(self._compute_max_squared_norm, split_into_chunks(frames)))))
        self._scale = MAX_GRID_NORM / (max_norm or 1.0)
        self._assignments = np.full(len(frames), -1, np.int32)
        self._distance_margins = np.zeros(len(frames), np.float32)
        self._centroids = np.zeros((cluster_count, frames.shape[1]), np.float32)
        self._moments = np.zeros((cluster_count, 1 + 2 * frames.shape[1]))  # each cluster's sums of (1, q, q²)

    def _compute_max_squared_norm(self, frames: np.ndarray) -> np.float32:
        return np.square(frames - self._centre).sum(axis=1).max()

    def round_to_grid(self, frames: np.ndarray) -> np.ndarray:
        """Return the grid coordinates q of `frames`, as float32 of the same shape."""
        return np.rint((frames - self._centre) * self._scale)

    def assign_to_nearest(self, centroids: np.ndarray) -> None:
        """Assign each frame to the nearest of `centroids`, shape (cluster_count, dimension_count)."""
        # Hamerly's bound: only frames with distance_margins <= 0 need reassignment.
        centroid_shifts = np.linalg.norm(centroids - self._centroids, axis=1)
        self._distance_margins -= (centroid_shifts + centroid_shifts.max())[self._assignments]
        self._centroids = centroids

        coefficients = gemm.pack_matrix(np.vstack([-(centroids**2).sum(axis=1), 2 * centroids.T]))

        def reassign_chunk(chunk: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
            frames, assignments, distance_margins = chunk
            return _reassign_frames(frames, self._centre, self._scale, coefficients, assignments, distance_margins)

        chunks = zip(*map(split_into_chunks, (self._frames, self._assignments, self._distance_margins)))
        for moment_changes in parallel.parallel_map(reassign_chunk, chunks):
            self._moments += moment_changes[: len(centroids)]

    def compute_means(self) -> np.ndarray:
        """Return each cluster's mean, rounded to the grid. An empty cluster keeps its centroid."""
        counts = self._moments[:, 0]
        sums = self._moments[:, 1 : 1 + len(self._centre)]
        is_occupied = counts > 0
        means = self._centroids.copy()
        means[is_occupied] = np.rint(sums[is_occupied] / counts[is_occupied, None])
        return means

    def compute_statistics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each cluster's count, sums and sums of squares, in the units of the frames."""
        dimension_count = len(self._centre)
        scales = np.repeat([1, self._scale, self._scale**2], [1, dimension_count, dimension_count])
        return gmm_kernels.uncentre_moments(self._moments / scales, self._centre)


@compile_kernel
def _reassign_frames(
    frames: np.ndarray,
    centre: np.ndarray,
    scale: float,
    coefficients: PackedMatrix,
    assignments: np.ndarray,
    distance_margins: np.ndarray,
) -> np.ndarray:
    """Update `assignments` and `distance_margins` in place, for the frames whose margin is not positive.

    A margin is the distance to the second nearest centroid minus that to the nearest. For a frame's grid coordinates q
    and a centroid c, `coefficients` gives the similarity 2 q·c - c·c = q·q - ||q - c||².

    Returns the change in each cluster's sums of (1, q, q²).
    """
    dimension_count = len(centre)
    column_count = gemm.count_columns(coefficients)
    moment_changes = np.zeros((column_count, 1 + 2 * dimension_count))
    terms = np.ones((TILE_FRAME_COUNT, 1 + dimension_count), np.float32)
    similarities = np.empty((TILE_FRAME_COUNT, column_count), np.float32)
    nearest_indices = gmm_kernels.allocate_indices(column_count)
    pending_frames = np.flatnonzero(distance_margins <= 0)
    for start in range(0, len(pending_frames), TILE_FRAME_COUNT):
        tile = pending_frames[start : start + TILE_FRAME_COUNT]
        for i, t in enumerate(tile):
            for d in range(dimension_count):
                terms[i, 1 + d] = np.rint((frames[np.uint64(t), d] - centre[d]) * np.float32(scale))
        gemm.multiply_rows(terms, np.arange(len(tile)), coefficients, 0, similarities)
        for i, t in enumerate(tile):
            best_similarity = gmm_kernels.find_row_maximum(similarities, i)
            tie_count = gmm_kernels.find_columns_at_least(similarities, i, best_similarity, nearest_indices)
            k = np.int32(nearest_indices[tie_count - 1])
            squared_norm = np.float32(0)
            for d in range(dimension_count):
                squared_norm += terms[i, 1 + d] ** 2
            similarities[i, k] = gemm.PADDING_VALUE
            second_distance = np.sqrt(squared_norm - gmm_kernels.find_row_maximum(similarities, i))
            distance_margins[t] = second_distance - np.sqrt(squared_norm - best_similarity) - 0.1  # covers rounding
            if k != assignments[t]:
                _add_to_moments(moment_changes[k], terms[i], 1.0)
                if assignments[t] >= 0:
                    _add_to_moments(moment_changes[assignments[t]], terms[i], -1.0)
                assignments[t] = k
    return moment_changes


@numba.njit(inline="always")
def _add_to_moments(moments: np.ndarray, terms: np.ndarray, sign: float) -> None:
    """Add sign × (1, q, q²) to `moments`, given `terms` = (1, q)."""
    squares = moments[len(terms) - 1 :]
    moments[0] += sign
    for d in range(1, len(terms)):
        moments[np.uint64(d)] += sign * terms[np.uint64(d)]
        squares[np.uint64(d)] += sign * terms[np.uint64(d)] ** 2
