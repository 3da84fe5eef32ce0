"""ITU-T G.723.1 at 6.3 kbit/s: FFmpeg's codec, and the LP filters in its bitstream."""

import numba
import numpy as np

from spklib.codecs import ffmpeg, lsp
from spklib.codecs.base import Codec, EncoderDecoder, Envelope

_TABLES = lsp.load_tables("g723_1")
_INDEX_BITS = [range(high_bit, high_bit - 8, -1) for high_bit in (25, 17, 9)]  # One 8-bit index for each band.
_ERASED_PACKET = b"\xfc" + b"\xff" * 23  # An invalid frame, which the decoder conceals.
# A valid frame without excitation: every index is 0 but the pulse positions, which lie beyond their codebook.
_SILENT_PACKET = ((8099 | (2**60 - 1) << 13) << 97).to_bytes(24, "little")


def _find_muted_frames(lost: np.ndarray) -> np.ndarray:
    """Return the mask of the third and later frames of each loss burst, where the standard mutes the excitation.

    FFmpeg would feed its previous output back into the synthesis filter there, and diverge to full scale. It therefore
    receives `_SILENT_PACKET` for those frames.
    """
    return np.convolve(lost, np.ones(3))[: len(lost)] == 3


def _encode_frames(pcm: np.ndarray) -> bytes:
    return b"".join(ffmpeg.encode_samples("g723_1", pcm, 8000, 6.3))


def _decode_packets(packets: np.ndarray, lost: np.ndarray) -> np.ndarray:
    received_packets = []
    for packet, is_lost, is_muted in zip(packets, lost, _find_muted_frames(lost), strict=True):
        if is_muted:
            received_packets.append(_SILENT_PACKET)
        elif is_lost:
            received_packets.append(_ERASED_PACKET)
        else:
            received_packets.append(packet.tobytes())
    return ffmpeg.decode_packets("g723_1", received_packets, 8000)


def _read_filters(packets: np.ndarray, lost: np.ndarray) -> np.ndarray:
    indices = lsp.read_bit_fields(packets, _INDEX_BITS, bit_order="little")
    residuals = np.hstack([_TABLES[f"band{band}"][np.where(lost, 0, index)] for band, index in enumerate(indices)])
    erased = lost & ~_find_muted_frames(lost)
    frame_lsfs = _dequantise_lsfs(residuals, erased, _TABLES["mean"])
    subframe_lsfs = lsp.interpolate_subframes(frame_lsfs, _TABLES["mean"], 4)
    return lsp.convert_to_lpc(np.cos(np.pi * subframe_lsfs / 2**15))


@numba.njit(cache=True, nogil=True)
def _dequantise_lsfs(residuals: np.ndarray, erased: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the LSFs, shape (frame_count, 10), by first-order prediction. The unit is 4 kHz / 2**15."""
    lsfs = np.empty_like(residuals)
    previous_lsfs = mean
    for frame in range(len(residuals)):
        prediction_factor = 23 / 32 if erased[frame] else 12 / 32
        min_gap = 512 if erased[frame] else 256
        candidate = mean + prediction_factor * (previous_lsfs - mean) + residuals[frame]
        # The standard's stability check: after ten failed attempts, the previous LSFs are repeated.
        for _ in range(10):
            candidate[0] = max(candidate[0], 384)
            candidate[9] = min(candidate[9], 32256)
            for i in range(9):
                shift = max(min_gap - (candidate[i + 1] - candidate[i]), 0) / 2
                candidate[i] -= shift
                candidate[i + 1] += shift
            if np.diff(candidate).min() >= min_gap - 4:
                previous_lsfs = candidate
                break
        lsfs[frame] = previous_lsfs
    return lsfs


CODEC = Codec(
    "g723_1",
    "G.723.1",
    kbps=6.3,
    roundtrip=EncoderDecoder(_encode_frames, _decode_packets),
    frame=240,
    delay=60,
    envelope=Envelope(_read_filters, subframe=60, window=180, lag_hz=42.5, white_noise=1 + 1 / 1024),
    conceals=True,
    version=ffmpeg.get_version,
)
