"""Audio players for report.html. The voice is always synthetic, so that a report never contains a person's speech."""

import base64
import io

import soundfile

from spklib import audio, codecs, demo
from spklib.analysis.names import format_label
from spklib.channels import CLEAN, Channel


def _render_player(channel: Channel) -> str:
    """Return an HTML player of one synthetic utterance through `channel`, with the audio embedded as FLAC."""
    signal = channel(demo.utterance(0, 0)).audio
    buffer = io.BytesIO()
    soundfile.write(buffer, audio.to_pcm(signal), audio.RATE, format="flac")
    data_uri = f"data:audio/flac;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    name = format_label(channel.name)
    return f'<div>{name}<audio controls preload="metadata" aria-label="{name}" src="{data_uri}"></audio></div>'


def render_players() -> str:
    """Return Markdown with players of one utterance: clean, and through each available narrowband codec."""
    channels = [Channel(codec) for codec in codecs.REGISTRY.values() if codec.rate == audio.RATE]
    players = "".join(_render_player(channel) for channel in (CLEAN, *channels) if channel.is_available)
    introduction = "Here is one **synthetic** voice through each narrowband codec. Listen for roughness on the vowels."
    return f'{introduction}\n\n<div class="players">{players}</div>'
