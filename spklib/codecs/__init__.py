"""Real speech codecs, by name (notebook 01). To add one, write a module in this package and list it in `REGISTRY`."""

import numpy as np

from spklib.codecs import amr, amr_wb, evs, g723_1, g729, gsm, opus, waveform
from spklib.codecs.base import Call, Codec, Envelope
from spklib.errors import InputError

__all__ = ["REGISTRY", "Call", "Codec", "Envelope", "get_codec", "transcode"]

REGISTRY = {
    codec.name: codec
    for codec in (
        *waveform.CODECS,
        g723_1.CODEC,
        g729.CODEC,
        *amr.CODECS,
        gsm.CODEC,
        *evs.CODECS,
        *amr_wb.CODECS,
        *opus.CODECS,
    )
}


def get_codec(codec: str | Codec) -> Codec:
    """Return the entry of `REGISTRY` that `codec` names in any letter case, or `codec` itself if it is a Codec.

    Raises InputError for an unknown name.
    """
    if isinstance(codec, Codec):
        return codec
    name = str(codec).strip().lower()
    if name not in REGISTRY:
        raise InputError(f"unknown codec {codec!r}: choose from {', '.join(REGISTRY)}")
    return REGISTRY[name]


def transcode(x: np.ndarray, codec: str | Codec, lost: np.ndarray | None = None) -> Call:
    """Encode `x` with `codec`, and decode it again.

    Parameters
    ----------
    x : ndarray of float, shape (sample_count,)
        Samples at the codec's rate, with full scale 1.
    codec : str or Codec
        A name in `REGISTRY`, or a custom codec.
    lost : ndarray of bool, shape (frame_count,), optional
        The frames that the decoder must conceal. `Codec.count_frames` gives `frame_count`. The first must be False.

    Returns
    -------
    Call
        The decoded audio, aligned with `x`, and the bitstream.

    Raises
    ------
    InputError
        If an argument is invalid, or a frame is lost and the codec cannot conceal it.
    UnavailableError
        If the codec's library is not installed. The message gives the command that installs it.

    Examples
    --------
    >>> call = transcode(0.1 * np.sin(np.arange(8000)), "g723_1")
    >>> call.audio.shape, len(call.bitstream), call.lpc.shape
    ((8000,), 816, (136, 11))
    """
    return get_codec(codec).transcode(x, lost)
