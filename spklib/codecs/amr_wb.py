"""3GPP AMR wideband (ITU-T G.722.2) at 16 kHz: VisualOn's encoder and opencore's decoder."""

from functools import partial

import numpy as np

from spklib._utils import native
from spklib.codecs import amr
from spklib.codecs.base import Codec

_KBPS_BY_MODE = {0: 6.6, 2: 12.65, 8: 23.85}
_PACKET_BUFFER_SIZE = 128


def _roundtrip_frames(mode: int, pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    packets = np.zeros((len(pcm), _PACKET_BUFFER_SIZE), np.uint8)
    with native.AMR_WB_ENCODER.create_state("E_IF_init", "E_IF_exit") as encoder:
        native.AMR_WB_ENCODER.call_per_frame("E_IF_encode", encoder, mode, pcm.copy(), packets)
    bitstream = packets[:, : amr.compute_packet_size(_KBPS_BY_MODE[mode])].tobytes()
    return bitstream, native.decode_amr(packets, is_wideband=True)


def _get_version() -> str:
    return f"{native.AMR_WB_ENCODER.get_version()}, {native.AMR_WB_DECODER.get_version()}"


def _build_codec(mode: int, kbps: float) -> Codec:
    name = f"amr_wb_{kbps}".replace(".", "k")
    roundtrip = partial(_roundtrip_frames, mode)
    return Codec(name, f"AMR-WB {kbps}", kbps, roundtrip, frame=320, delay=95, rate=16000, version=_get_version)


CODECS = tuple(_build_codec(mode, kbps) for mode, kbps in _KBPS_BY_MODE.items())
