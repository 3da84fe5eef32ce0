"""3GPP EVS in narrowband, through the user's copies of the reference programs EVS_cod and EVS_dec."""

import os
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from spklib._utils import files
from spklib.codecs.base import Codec
from spklib.errors import InputError, UnavailableError

_PROGRAMS = ("EVS_cod", "EVS_dec")
_INSTALL_HINT = "3GPP publishes it in TS 26.443. Put EVS_cod and EVS_dec on PATH, or set SPKLIB_EVS to their directory."
_VARIABLE_BIT_RATE = 5900  # This mode requires DTX.
_MAX_OUTPUT_LENGTH = 600  # The characters of a failed program's output that an error quotes.


def _find_program(program: str) -> str:
    path = shutil.which(program, path=os.environ.get("SPKLIB_EVS") or None)
    if path is None:
        raise UnavailableError(f"{program} was not found", _INSTALL_HINT)
    return os.path.abspath(path)


@cache
def _compute_digest(path: str, ctime_ns: int) -> str:
    """Return a short digest of the file. `ctime_ns` invalidates the memoised value when the file changes."""
    return files.compute_digest(path)[:16]


def _get_version() -> str:
    versions = []
    for program in _PROGRAMS:
        path = _find_program(program)
        versions.append(f"{program} sha256:{_compute_digest(path, os.stat(path).st_ctime_ns)}")
    return ", ".join(versions)


def _run_program(program: str, arguments: list[str], directory: str) -> bytes:
    """Run `program` in `directory`, and return the content of its output file, which is its last argument."""
    command = [_find_program(program), "-q", *arguments]
    process = subprocess.run(command, cwd=directory, capture_output=True, stdin=subprocess.DEVNULL)
    output_path = Path(directory, arguments[-1])
    if process.returncode or not output_path.exists():
        output = " ".join((process.stdout + process.stderr).decode(errors="replace").split())
        raise InputError(f"{program} failed with status {process.returncode}: {output[-_MAX_OUTPUT_LENGTH:]}")
    return output_path.read_bytes()


def _roundtrip_frames(bit_rate: int, pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    dtx_options = ["-dtx"] if bit_rate == _VARIABLE_BIT_RATE else []
    encoder_arguments = [*dtx_options, "-max_band", "NB", str(bit_rate), "8", "in.8k", "out.192"]
    with tempfile.TemporaryDirectory() as directory:
        pcm.tofile(Path(directory, "in.8k"))
        bitstream = _run_program("EVS_cod", encoder_arguments, directory)
        decoded_bytes = _run_program("EVS_dec", ["8", "out.192", "out.8k"], directory)
    return bitstream, np.frombuffer(decoded_bytes, np.int16)


CODECS = tuple(
    Codec(name, f"EVS {kbps}", kbps, partial(_roundtrip_frames, round(1000 * kbps)), version=_get_version)
    for name, kbps in (("evs_5k9", 5.9), ("evs_8k", 8), ("evs_13k2", 13.2))
)
