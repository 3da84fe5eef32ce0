"""3GPP AMR narrowband at its eight rates: the opencore library, and the LP filters in its bitstream."""

import math
from functools import partial

import numba
import numpy as np

from spklib._utils import native
from spklib.codecs import lsp
from spklib.codecs.base import Codec, EncoderDecoder, Envelope

_TABLES = lsp.load_tables("amr")
_INDEX_BITS = lsp.TABLES["index_bits"]
_KBPS_BY_MODE = (4.75, 5.15, 5.9, 6.7, 7.4, 7.95, 10.2, 12.2)
_FRAME_MS = 20
_SUBFRAMES_PER_FRAME = 4
_PACKET_BUFFER_SIZE = 64
_HZ_PER_UNIT = 8000 / 2**15
_MIN_LSF_GAP_HZ = 205 * _HZ_PER_UNIT


def compute_packet_size(kbps: float) -> int:
    """Return the bytes in an AMR-NB or AMR-WB packet: one header byte, and 20 ms of bits padded to a whole byte."""
    return 1 + math.ceil(round(_FRAME_MS * kbps) / 8)


def _encode_frames(mode: int, pcm: np.ndarray, *, has_dtx: bool = False) -> bytes:
    packets = np.zeros((len(pcm), _PACKET_BUFFER_SIZE), np.uint8)
    with native.AMR.create_state("Encoder_Interface_init", "Encoder_Interface_exit", has_dtx) as encoder:
        # The encoder overwrites its input.
        native.AMR.call_per_frame("Encoder_Interface_Encode", encoder, mode, pcm.copy(), packets)
    return packets[:, : compute_packet_size(_KBPS_BY_MODE[mode])].tobytes()


def _decode_packets(packets: np.ndarray, lost: np.ndarray) -> np.ndarray:
    received_packets = np.zeros((len(packets), _PACKET_BUFFER_SIZE), np.uint8)
    received_packets[:, : packets.shape[1]] = packets * ~lost[:, None]
    return native.decode_amr(received_packets, lost)


def roundtrip_with_dtx(mode: int, pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Run a `Codec.roundtrip` of `CODECS[mode]` with DTX.

    A non-speech frame is sent as a silence descriptor or as NO_DATA, padded to the size of a speech packet.
    """
    return EncoderDecoder(partial(_encode_frames, mode, has_dtx=True), _decode_packets)(pcm, lost)


def _look_up_matrix_residuals(indices: list[np.ndarray]) -> np.ndarray:
    """Return the LSF residuals at 12.2 kbit/s, shape (frame_count, 2, 10): split matrix quantisation in five blocks."""
    # The lowest bit of the third index is the sign of its 2 × 2 block.
    signs = 1 - 2 * (indices[2] & 1)
    indices = [*indices[:2], indices[2] >> 1, *indices[3:]]
    blocks = [_TABLES[f"lsf_5_{number}"][index].reshape(-1, 2, 2) for number, index in enumerate(indices, start=1)]
    blocks[2] = blocks[2] * signs[:, None, None]
    return np.dstack(blocks)


def _look_up_vector_residuals(codec_name: str, indices: list[np.ndarray]) -> np.ndarray:
    """Return the LSF residuals at the other rates, shape (frame_count, 1, 10): split vector quantisation in three."""
    has_reduced_codebooks = codec_name in ("amr_4k75", "amr_5k15")
    subvectors = [
        _TABLES["lsf_3_1_7k95" if codec_name == "amr_7k95" else "lsf_3_1"][indices[0]],
        _TABLES["lsf_3_2"][indices[1] * (2 if has_reduced_codebooks else 1)],
        _TABLES["lsf_3_3_5k15" if has_reduced_codebooks else "lsf_3_3"][indices[2]],
    ]
    return np.hstack(subvectors)[:, None]


def _read_filters(codec_name: str, packets: np.ndarray, lost: np.ndarray) -> np.ndarray:
    indices = lsp.read_bit_fields(packets, _INDEX_BITS[codec_name])
    if codec_name == "amr_12k2":
        residuals = _look_up_matrix_residuals(indices)
        mean_hz = _TABLES["lsf_5_mean"]
        prediction_factors = np.full(10, 0.65)
        concealment_factor = 0.95
    else:
        residuals = _look_up_vector_residuals(codec_name, indices)
        mean_hz = _TABLES["lsf_3_mean"]
        prediction_factors = _TABLES["pred_fac"]
        concealment_factor = 0.9
    lsfs_hz = _dequantise_lsfs(residuals * _HZ_PER_UNIT, lost, mean_hz, prediction_factors, concealment_factor)
    lsps = np.cos(2 * np.pi * lsfs_hz.reshape(-1, 10) / 8000)
    subframes_per_vector = _SUBFRAMES_PER_FRAME // residuals.shape[1]
    return lsp.convert_to_lpc(lsp.interpolate_subframes(lsps, lsp.INITIAL_LSP, subframes_per_vector))


@numba.njit(cache=True, nogil=True)
def _dequantise_lsfs(
    residuals_hz: np.ndarray,
    lost: np.ndarray,
    mean_hz: np.ndarray,
    prediction_factors: np.ndarray,
    concealment_factor: float,
) -> np.ndarray:
    """Return the LSFs in Hz, in the shape of `residuals_hz`, by first-order moving-average prediction."""
    lsfs_hz = np.empty_like(residuals_hz)
    previous_residual_hz = np.zeros(10)
    for frame in range(len(residuals_hz)):
        prediction_hz = mean_hz + prediction_factors * previous_residual_hz
        if lost[frame]:  # Concealment moves the previous LSFs towards their mean.
            lsfs_hz[frame] = concealment_factor * lsfs_hz[frame - 1, -1] + (1 - concealment_factor) * mean_hz
        else:
            lsfs_hz[frame] = prediction_hz + residuals_hz[frame]
        previous_residual_hz = lsfs_hz[frame, -1] - prediction_hz
        for vector in lsfs_hz[frame]:  # Ascending LSFs give a stable filter.
            vector[0] = max(vector[0], _MIN_LSF_GAP_HZ)
            for i in range(1, 10):
                vector[i] = max(vector[i], vector[i - 1] + _MIN_LSF_GAP_HZ)
    return lsfs_hz


def _build_codec(mode: int, kbps: float) -> Codec:
    name = f"amr_{kbps}".replace(".", "k")
    return Codec(
        name,
        f"AMR {kbps}",
        kbps,
        EncoderDecoder(partial(_encode_frames, mode), _decode_packets),
        frame=160,
        delay=40,
        envelope=Envelope(partial(_read_filters, name), subframe=40),
        conceals=True,
        version=native.AMR.get_version,
    )


CODECS = tuple(_build_codec(mode, kbps) for mode, kbps in enumerate(_KBPS_BY_MODE))
