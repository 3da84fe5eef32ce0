"""The compiled inner loops of `gmm`.

A diagonal Gaussian's log density is linear in the terms (1, x, x²), so one matrix product gives `log_joint`, the value
log(w_k N(x_t; μ_k, σ_k²)) for each frame t of a block and each component k. Rows are padded to the SIMD width.

Some indices are cast to unsigned integers, for which numba omits its check for negative indices.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numba
import numpy as np

from spklib.dsp import gemm, simd
from spklib.dsp.gemm import PackedMatrix, compile_kernel
from spklib.dsp.simd import WIDTH

TILE_FRAME_COUNT = 6 * gemm.TILE_ROW_COUNT  # the products of this many frames stay in the fastest cache
# Components this many nats below a frame's best are pruned. On speech they hold under 0.1% of the posterior mass.
EM_BEAM = 10
SCORING_BEAM = 9
# The scoring beam is widened until it holds this many components, since a speaker's best may lie outside the UBM's.
MIN_SELECTED_COUNT = 8
_INDEX_UNROLL_COUNT = 4


class SparseRows(NamedTuple):
    """A matrix in compressed sparse row format: row i is `columns` and `values` at offsets[i] : offsets[i + 1]."""

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def split_into_chunks(frames: np.ndarray) -> list[np.ndarray]:
    """Split `frames` into at most 32 views for parallel work.

    The boundaries depend only on the length, so that sums round identically for any number of threads.
    """
    chunk_length = max(8192, -(-len(frames) // 32))
    return [frames[start : start + chunk_length] for start in range(0, len(frames), chunk_length)]


@numba.njit(inline="always")
def find_row_maximum(values: np.ndarray, row: int) -> np.float32:
    """Return the maximum of values[row]."""
    column_count = values.shape[1]
    maxima = simd.load(values, row * column_count)
    for column in range(WIDTH, column_count, WIDTH):
        maxima = simd.maximum(simd.load(values, row * column_count + column), maxima)
    return simd.reduce_maximum(maxima)


@numba.njit(inline="always")
def allocate_indices(column_count: int) -> np.ndarray:
    """Allocate the output of `find_columns_at_least`, which writes a few entries beyond those that it counts."""
    return np.empty(column_count + _INDEX_UNROLL_COUNT, np.uint32)


@numba.njit(inline="always")
def find_columns_at_least(values: np.ndarray, row: int, threshold: np.float32, out: np.ndarray) -> int:
    """Write the columns where values[row] >= threshold into `out`, and return their count."""
    column_count = values.shape[1]
    match_count = np.uint64(0)
    for start in range(0, column_count, 64):
        mask = np.uint64(0)
        for column in range(start, min(start + 64, column_count), WIDTH):
            vector = simd.load(values, row * column_count + column)
            mask |= simd.compare_at_least(vector, threshold) << np.uint64(column - start)
        out_index = match_count
        match_count += simd.count_set_bits(mask)
        while True:
            for _ in range(_INDEX_UNROLL_COUNT):  # redundant writes cost less than a mispredicted branch
                out[out_index] = np.uint64(start) + simd.count_trailing_zeros(mask)
                out_index += np.uint64(1)
                mask &= mask - np.uint64(1)
            if not mask:
                break
    return int(np.int64(match_count))


@numba.njit(inline="always")
def _exponentiate_and_sum(values: np.ndarray, count: int, offset: np.float32) -> np.float32:
    """Replace each of the first `count` values by exp(value + offset), and return their sum."""
    total = np.float32(0)
    for index in range(0, count, WIDTH):
        simd.store(values, index, simd.add_exp(simd.broadcast(0), simd.load(values, index), offset))
    for index in range(count):
        total += values[index]
    return total


@compile_kernel
def expand_frames(frames: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Return the terms (1, x, x²) of each x = frame - centre. Centring keeps the squares accurate in float32."""
    dimension_count = len(centre)
    terms = np.zeros((len(frames), simd.round_up_to_width(1 + 2 * dimension_count)), np.float32)
    for t in range(len(frames)):
        terms[t, 0] = 1
        frame = frames[t]
        linear = terms[t, 1:]
        square = terms[t, 1 + dimension_count :]
        for d in range(dimension_count):
            linear[d] = frame[d] - centre[d]
            square[d] = linear[d] * linear[d]
    return terms


@compile_kernel
def compute_log_sum_exp(log_joint: np.ndarray) -> np.ndarray:
    """Return log Σ_k exp(log_joint[t, k]) for each frame t, in float64. `log_joint` is overwritten."""
    log_sums = np.empty(len(log_joint))
    for t in range(len(log_joint)):
        maximum = find_row_maximum(log_joint, t)
        log_sums[t] = np.float64(maximum) + np.log(_exponentiate_and_sum(log_joint[t], log_joint.shape[1], -maximum))
    return log_sums


@compile_kernel
def compute_posteriors(log_joint: np.ndarray) -> tuple[SparseRows, float]:
    """Return the softmax of each row of `log_joint` within EM_BEAM of its maximum, and the total log likelihood.

    The posteriors' values are stored in the memory of `log_joint`, which is overwritten.
    """
    frame_count, column_count = log_joint.shape
    offsets = np.zeros(frame_count + 1, np.int64)
    components = allocate_indices(log_joint.size)
    posteriors = log_joint.reshape(-1)  # the rows up to t fit in the memory of the rows up to t
    selected_values = np.zeros(column_count, np.float32)
    total_log_likelihood = 0.0
    for t in range(frame_count):
        maximum = find_row_maximum(log_joint, t)
        selected = components[offsets[t] :]
        selected_count = find_columns_at_least(log_joint, t, maximum - np.float32(EM_BEAM), selected)
        for i in range(selected_count):
            selected_values[i] = log_joint[t, selected[i]]
        total = _exponentiate_and_sum(selected_values, selected_count, -maximum)
        total_log_likelihood += np.float64(maximum) + np.log(total)
        frame_posteriors = posteriors[offsets[t] :]
        for i in range(selected_count):
            frame_posteriors[i] = selected_values[i] / total
        offsets[t + 1] = offsets[t] + selected_count
    return SparseRows(offsets, components, posteriors), total_log_likelihood


def allocate_moments(mixture_count: int, dimension_count: int) -> np.ndarray:
    """Return float64 zeros for each component's sums of (1, x, x²), with both axes padded to the SIMD width."""
    return np.zeros((simd.round_up_to_width(mixture_count), simd.round_up_to_width(1 + 2 * dimension_count)))


@compile_kernel
def accumulate_moments(moments: np.ndarray, posteriors: SparseRows, terms: np.ndarray) -> None:
    """Add Σ_t posteriors[t, k] terms[t] to moments[k]. The sum over this one block is taken in float32."""
    offsets, components, values = posteriors
    term_count = terms.shape[1]
    sums = np.zeros(moments.size, np.float32)
    for t in range(len(terms)):
        for entry in range(np.uint64(offsets[t]), np.uint64(offsets[t + 1])):
            row_start = components[entry] * term_count
            posterior = values[entry]
            for j in range(0, term_count, WIDTH):
                vector = simd.load(terms, t * term_count + j)
                simd.store(sums, row_start + j, simd.add_scaled(simd.load(sums, row_start + j), vector, posterior))
    totals = moments.reshape(-1)
    for index in range(len(sums)):
        totals[index] += sums[index]


@compile_kernel
def uncentre_moments(moments: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each component's sums of 1, x and x², from its sums of (1, x - centre, (x - centre)²)."""
    mixture_count = len(moments)
    dimension_count = len(centre)
    counts = np.empty(mixture_count)
    sums = np.empty((mixture_count, dimension_count))
    squares = np.empty((mixture_count, dimension_count))
    for k in range(mixture_count):
        counts[k] = moments[k, 0]
        for d in range(dimension_count):
            sums[k, d] = moments[k, 1 + d] + counts[k] * centre[d]
            squares[k, d] = moments[k, 1 + dimension_count + d] + centre[d] * (moments[k, 1 + d] + sums[k, d])
    return counts, sums, squares


@compile_kernel
def select_components(terms: np.ndarray, coefficients: PackedMatrix, top: int) -> SparseRows:
    """Select at most `top` best components for each row of `terms`.

    Row k of the result lists the frames that selected component k, with its log posterior within their selections.
    """
    column_count = gemm.count_columns(coefficients)
    top = min(top, column_count)
    log_joint = np.empty((TILE_FRAME_COUNT, column_count), np.float32)
    candidates = allocate_indices(column_count)
    relative_values = np.zeros(column_count, np.float32)
    components = np.empty((len(terms), top + 1), np.uint32)
    log_posteriors = np.empty((len(terms), top + 1), np.float32)
    selected_counts = np.zeros(len(terms), np.int64)
    for start in range(0, len(terms), TILE_FRAME_COUNT):
        tile = np.arange(start, min(start + TILE_FRAME_COUNT, len(terms)))
        gemm.multiply_rows(terms, tile, coefficients, 0, log_joint)
        for t in range(start, start + len(tile)):
            maximum = find_row_maximum(log_joint, t - start)
            beam = np.float32(SCORING_BEAM)
            max_count = top
            while True:
                candidate_count = find_columns_at_least(log_joint, t - start, maximum - beam, candidates)
                if candidate_count >= min(top, MIN_SELECTED_COUNT) or beam > 64:
                    break
                beam *= np.float32(2)
                max_count = min(top, MIN_SELECTED_COUNT)
            for i in range(candidate_count):
                relative_values[i] = log_joint[t - start, candidates[i]] - maximum

            low, high, remaining_count = _bracket_cutoff(relative_values, candidate_count, max_count, beam)
            selected_count = 0
            for i in range(candidate_count):  # branch-free: a rejected candidate is overwritten by the next
                value = relative_values[i]
                components[t, selected_count] = candidates[i]
                log_posteriors[t, selected_count] = value
                selected_count += (value >= high) | ((value >= low) & (remaining_count > 0))
                remaining_count -= (value >= low) & (value < high)
            selected_counts[t] = selected_count

            for i in range(selected_count):
                relative_values[i] = log_posteriors[t, i]
            log_total = np.log(_exponentiate_and_sum(relative_values, selected_count, np.float32(0)))
            for i in range(selected_count):
                log_posteriors[t, i] -= log_total
    return _group_by_component(components, log_posteriors, selected_counts, column_count)


@numba.njit(inline="always")
def _bracket_cutoff(values: np.ndarray, count: int, top: int, beam: np.float32) -> tuple:
    """Bisect for the cutoff of the `top` largest of the first `count` values, which lie between -beam and 0.

    Returns (low, high, remaining_count). The largest are all values >= high, and `remaining_count` of those in
    [low, high). That interval holds more values only if they are tied.
    """
    low = -beam - np.float32(1)
    high = np.float32(1)
    count_above_low = count
    remaining_count = top
    for i in range(count, simd.round_up_to_width(count)):
        values[i] = 2 * low
    for _ in range(20):
        if count_above_low <= top:
            break
        middle = (low + high) * np.float32(0.5)
        count_above_middle = 0
        for index in range(0, count, WIDTH):
            mask = simd.compare_at_least(simd.load(values, index), middle)
            count_above_middle += int(np.int64(simd.count_set_bits(mask)))
        if count_above_middle >= top:
            low = middle
            count_above_low = count_above_middle
        else:
            high = middle
            remaining_count = top - count_above_middle
    return low, high, remaining_count


@compile_kernel
def _group_by_component(
    components: np.ndarray, values: np.ndarray, counts: np.ndarray, mixture_count: int
) -> SparseRows:
    """Transpose, by counting sort, the first counts[t] entries of each frame t into one row for each component."""
    offsets = np.zeros(mixture_count + 1, np.int64)
    for t, count in enumerate(counts):
        for i in range(count):
            offsets[components[t, i] + 1] += 1
    offsets = np.cumsum(offsets)
    frame_indices = np.empty(offsets[-1], np.int64)
    grouped_values = np.empty(offsets[-1], np.float32)
    next_entries = offsets.copy()
    for t, count in enumerate(counts):
        for i in range(count):
            k = components[t, i]
            frame_indices[next_entries[k]] = t
            grouped_values[next_entries[k]] = values[t, i]
            next_entries[k] += 1
    return SparseRows(offsets, frame_indices, grouped_values)


@compile_kernel
def compute_likelihood_ratios(
    terms: np.ndarray, frames_by_component: SparseRows, coefficient_deltas: PackedMatrix, speaker_count: int
) -> np.ndarray:
    """Return p(x_t | speaker) / p(x_t | UBM) over the selected components, shape (frame_count, padded speaker_count).

    `frames_by_component` comes from `select_components`, so each component's `coefficient_deltas` are read only once.
    """
    offsets, frame_indices, log_posteriors = frames_by_component
    column_count = simd.round_up_to_width(speaker_count)
    log_ratios = np.empty((4 * gemm.TILE_ROW_COUNT, column_count), np.float32)
    ratios = np.zeros((len(terms), column_count), np.float32)
    for k in range(len(offsets) - 1):
        for start in range(offsets[k], offsets[k + 1], len(log_ratios)):
            tile = frame_indices[start : min(start + len(log_ratios), offsets[k + 1])]
            gemm.multiply_rows(terms, tile, coefficient_deltas, k * column_count // WIDTH, log_ratios)
            for i in range(len(tile)):
                row_start = tile[i] * column_count
                log_posterior = log_posteriors[start + i]
                for s in range(0, column_count, WIDTH):
                    log_ratio = simd.load(log_ratios, i * column_count + s)
                    total = simd.add_exp(simd.load(ratios, row_start + s), log_ratio, log_posterior)
                    simd.store(ratios, row_start + s, total)
    return ratios


@compile_kernel
def sum_logs_by_group(values: np.ndarray, group_indices: np.ndarray, column_count: int) -> np.ndarray:
    """Sum the logarithms of positive float32 `values` over the rows of each group, for sorted `group_indices`.

    Returns shape (group_count, column_count). Exponents are added and mantissas multiplied, to take few logarithms.
    """
    totals = np.zeros((group_indices[-1] + 1, column_count))
    bits = values.view(np.int32)
    exponents = np.zeros(column_count, np.int32)
    mantissas = np.ones(column_count, np.float32)
    for t in range(len(values)):
        for s in range(column_count):
            exponents[s] += (bits[t, s] >> 23) - 127
            mantissas[s] *= np.int32(bits[t, s] & 0x7FFFFF | 127 << 23).view(np.float32)
        is_group_end = t + 1 == len(values) or group_indices[t + 1] != group_indices[t]
        if is_group_end or t % 120 == 119:  # a product of 120 mantissas cannot overflow
            for s in range(column_count):
                totals[group_indices[t], s] += exponents[s] * np.log(2) + np.log(np.float64(mantissas[s]))
                exponents[s] = 0
                mantissas[s] = 1
    return totals


def pack_deltas(deltas: Iterable[np.ndarray], speaker_count: int, term_count: int, mixture_count: int) -> np.ndarray:
    """Pack each speaker's coefficient deltas, shape (term_count, mixture_count), into panels of WIDTH speakers.

    Returns shape (mixture_count, panel_count, term_count, WIDTH).
    """
    panel_count = simd.round_up_to_width(speaker_count) // WIDTH
    panels = np.zeros((mixture_count, panel_count, term_count, WIDTH), np.float32)
    for s, speaker_deltas in enumerate(deltas):
        panels[:, s // WIDTH, :, s % WIDTH] = speaker_deltas.T
    return panels


@compile_kernel
def pack_mean_deltas(means: np.ndarray, ubm_means: np.ndarray, variances: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Compute `pack_deltas` for speakers that differ from the UBM only in their `means`, and so need no term x².

    `means` has shape (speaker_count, mixture_count, dimension_count).
    """
    speaker_count, mixture_count, dimension_count = means.shape
    panel_count = simd.round_up_to_width(speaker_count) // WIDTH
    panels = np.zeros((mixture_count, panel_count, 1 + dimension_count, WIDTH), np.float32)
    for k in range(mixture_count):
        precisions = 1 / variances[k]
        for s in range(speaker_count):
            panel = panels[k, s // WIDTH]
            lane = s % WIDTH
            constant = 0.0
            for d in range(dimension_count):
                slope = (means[s, k, d] - ubm_means[k, d]) * precisions[d]
                constant -= slope * ((means[s, k, d] + ubm_means[k, d]) / 2 - centre[d])
                panel[1 + d, lane] = slope
            panel[0, lane] = constant
    return panels
