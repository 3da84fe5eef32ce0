"""ITU-T G.729 Annex A at 8 kbit/s: the bcg729 library, and the LP filters in its bitstream."""

import numba
import numpy as np

from spklib._utils import native
from spklib.codecs import lsp
from spklib.codecs.base import Codec, EncoderDecoder, Envelope

_TABLES = lsp.load_tables("g729")
_INDEX_BITS = [range(1), range(1, 8), range(8, 13), range(13, 18)]  # The standard's L0 to L3.
_PACKET_SIZE = 10
_FRAME_LENGTH = 80
_PREDICTOR_ORDER = 4


def _run_encoder(pcm: np.ndarray, *, has_dtx: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the packets, uint8 of shape (frame_count, 10), and the number of transmitted bytes in each."""
    packets = np.zeros((len(pcm), _PACKET_SIZE), np.uint8)
    packet_sizes = np.zeros((len(pcm), 1), np.uint8)
    with native.BCG729.create_state("initBcg729EncoderChannel", "closeBcg729EncoderChannel", has_dtx) as encoder:
        native.BCG729.call_per_frame("bcg729Encoder", encoder, pcm, packets, packet_sizes)
    return packets, packet_sizes[:, 0]


def _run_decoder(packets: np.ndarray, packet_sizes: np.ndarray | int, lost: np.ndarray) -> np.ndarray:
    """Return int16 of shape (frame_count, 80). `packets` holds a row of bytes, or else an address, for each frame."""
    decoded = np.zeros((len(packets), _FRAME_LENGTH), np.int16)
    is_non_speech = packet_sizes < _PACKET_SIZE
    with native.BCG729.create_state("initBcg729DecoderChannel", "closeBcg729DecoderChannel") as decoder:
        native.BCG729.call_per_frame("bcg729Decoder", decoder, packets, packet_sizes, lost, is_non_speech, 0, decoded)
    return decoded


def _encode_frames(pcm: np.ndarray) -> bytes:
    packets, _ = _run_encoder(pcm, has_dtx=False)
    return packets.tobytes()


def _decode_packets(packets: np.ndarray, lost: np.ndarray) -> np.ndarray:
    return _run_decoder(packets * ~lost[:, None], _PACKET_SIZE, lost)


def roundtrip_with_dtx(pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Run a `Codec.roundtrip` with Annex B's DTX: a non-speech frame is a 2-byte silence descriptor, or is omitted."""
    packets, packet_sizes = _run_encoder(pcm, has_dtx=True)
    bitstream = packets[np.arange(_PACKET_SIZE) < packet_sizes[:, None]].tobytes()
    addresses = native.get_row_addresses(packets) * (packet_sizes > 0)  # A null pointer marks an omitted frame.
    return bitstream, _run_decoder(addresses, packet_sizes, lost)


def _read_filters(packets: np.ndarray, lost: np.ndarray) -> np.ndarray:
    predictor_indices, stage1_indices, low_indices, high_indices = lsp.read_bit_fields(packets, _INDEX_BITS)
    stage2_vectors = np.hstack([_TABLES["stage2"][low_indices, :5], _TABLES["stage2"][high_indices, 5:]])
    codewords = (_TABLES["stage1"][stage1_indices] + stage2_vectors) / 2**13
    predictors = _TABLES["predictor"] / 2**15
    innovation_gains = _TABLES["innovation_gain"] / 2**15
    lsfs = _dequantise_lsfs(codewords, predictor_indices, lost, predictors, innovation_gains)
    return lsp.convert_to_lpc(lsp.interpolate_subframes(np.cos(lsfs), lsp.INITIAL_LSP, 2))


@numba.njit(cache=True, nogil=True)
def _dequantise_lsfs(
    codewords: np.ndarray,
    predictor_indices: np.ndarray,
    lost: np.ndarray,
    predictors: np.ndarray,
    innovation_gains: np.ndarray,
) -> np.ndarray:
    """Return the LSFs in radians, shape (frame_count, 10), by switched fourth-order moving-average prediction."""
    history = np.empty((_PREDICTOR_ORDER + len(codewords), 10))
    history[:_PREDICTOR_ORDER] = np.arange(1, 11) * np.pi / 11
    history[_PREDICTOR_ORDER:] = codewords
    lsfs = np.empty_like(codewords)
    prediction = np.empty(10)
    predictor_index = 0
    for frame in range(len(codewords)):
        if not lost[frame]:
            predictor_index = predictor_indices[frame]
        history_index = frame + _PREDICTOR_ORDER
        codeword = history[history_index]
        vector = lsfs[frame]
        prediction[:] = 0
        for lag in range(1, _PREDICTOR_ORDER + 1):
            for i in range(10):
                prediction[i] += predictors[predictor_index, lag - 1, i] * history[history_index - lag, i]
        if lost[frame]:  # Concealment repeats the LSFs, and stores the codeword that would have produced them.
            vector[:] = lsfs[frame - 1]
            codeword[:] = (vector - prediction) / innovation_gains[predictor_index]
            continue
        for min_gap in (0.0012, 0.0006):  # The standard rearranges the codeword twice.
            for i in range(9):
                shift = max(min_gap - (codeword[i + 1] - codeword[i]), 0) / 2
                codeword[i] -= shift
                codeword[i + 1] += shift
        # The standard's stability check: ascending LSFs with a minimum gap, and bounds on the first and the last.
        vector[:] = np.sort(prediction + innovation_gains[predictor_index] * codeword)
        vector[0] = max(vector[0], 0.005)
        for i in range(1, 10):
            vector[i] = max(vector[i], vector[i - 1] + 0.0392)
        vector[9] = min(vector[9], 3.135)
    return lsfs


CODEC = Codec(
    "g729",
    "G.729",
    kbps=8,
    roundtrip=EncoderDecoder(_encode_frames, _decode_packets),
    frame=_FRAME_LENGTH,
    delay=40,
    envelope=Envelope(_read_filters, subframe=40),
    conceals=True,
    version=native.BCG729.get_version,
)
