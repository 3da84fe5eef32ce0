"""Fetch and load a codec's shared library, and call it frame by frame without holding the interpreter lock."""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import platformdirs

from spklib._utils import files
from spklib.errors import InputError, UnavailableError

# Every frame function takes at most seven integers or pointers, and the C calling convention ignores surplus ones.
_MAX_ARGUMENT_COUNT = 7
_FrameFunction = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * _MAX_ARGUMENT_COUNT)
_FILE_PATTERNS = ("lib{}.so*", "lib{}.dylib", "lib{}*.dll")


@dataclass(frozen=True)
class Library:
    """The shared library lib<name>, and the name of its package on Debian, in Homebrew and in MSYS2."""

    name: str
    debian: str
    homebrew: str | None
    msys2: str

    def get_install_hint(self, platform: str = sys.platform) -> str:
        """Return the instruction that installs the library on `platform`, a value of `sys.platform`."""
        if platform == "win32":
            return f"In MSYS2 run `pacman -S mingw-w64-ucrt-x86_64-{self.msys2}`; set SPKLIB_LIBS to its ucrt64\\bin."
        if platform == "darwin" and self.homebrew:
            return f"Run `brew install {self.homebrew}`."
        if platform == "darwin":
            configure = f"cmake . -DBUILD_SHARED_LIBS=ON -DCMAKE_INSTALL_PREFIX={shlex.quote(sys.prefix)}"
            return f"In its source directory, run `{configure} && make install`."
        return f"On Debian or Ubuntu run `spk fetch codecs`, or `sudo apt-get install {self.debian}`."

    def get_version(self) -> str:
        """Return the library's name and a digest of its file. Raises UnavailableError if it is not installed."""
        return _load_library(self).version

    @contextmanager
    def create_state(self, constructor: str, destructor: str, *arguments: int) -> Iterator[int]:
        """Yield the address that the C function `constructor(*arguments)` returns, and pass it to `destructor`."""
        handle = _load_library(self).handle
        constructor_type = ctypes.CFUNCTYPE(ctypes.c_size_t, *[ctypes.c_int] * len(arguments))
        destructor_type = ctypes.CFUNCTYPE(None, ctypes.c_size_t)
        address = constructor_type((constructor, handle))(*arguments)
        try:
            yield address
        finally:
            destructor_type((destructor, handle))(address)

    def call_per_frame(self, function_name: str, *arguments: int | np.ndarray) -> None:
        """Call a C function once for each frame, and discard its return values.

        Parameters
        ----------
        function_name : str
            The function's symbol in the library.
        *arguments : int or ndarray
            An integer is passed to every call. Call i gets element i of an array of shape (frame_count,), and the
            address of row i of an array of shape (frame_count, size).
        """
        columns: list[int | np.ndarray] = [0] * _MAX_ARGUMENT_COUNT
        for index, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray) and argument.ndim == 2:
                columns[index] = get_row_addresses(argument)
            else:
                columns[index] = argument
        argument_rows = np.stack(np.broadcast_arrays(*columns), axis=1).astype(np.uintp)
        _call_per_row(_FrameFunction((function_name, _load_library(self).handle)), argument_rows)


BCG729 = Library("bcg729", debian="libbcg729-0", homebrew=None, msys2="bcg729")
AMR = Library("opencore-amrnb", debian="libopencore-amrnb0", homebrew="opencore-amr", msys2="opencore-amr")
AMR_WB_DECODER = Library("opencore-amrwb", debian="libopencore-amrwb0", homebrew="opencore-amr", msys2="opencore-amr")
AMR_WB_ENCODER = Library("vo-amrwbenc", debian="libvo-amrwbenc0", homebrew="vo-amrwbenc", msys2="vo-amrwbenc")
LIBRARIES = (BCG729, AMR, AMR_WB_DECODER, AMR_WB_ENCODER)


def decode_amr(packets: np.ndarray, lost: np.ndarray | int = 0, *, is_wideband: bool = False) -> np.ndarray:
    """Decode AMR-NB or AMR-WB frames with opencore.

    Parameters
    ----------
    packets : ndarray of uint8, shape (frame_count, 64 or more)
        Each row holds a header byte and its frame, padded with zeros.
    lost : ndarray of bool, shape (frame_count,), or 0
        The frames that the decoder must conceal.
    is_wideband : bool
        Whether the frames are AMR-WB.

    Returns
    -------
    ndarray of int16, shape (frame_count, 160), or (frame_count, 320) for AMR-WB

    Raises
    ------
    UnavailableError
        If the library is not installed.
    """
    if is_wideband:
        decoded = np.zeros((len(packets), 320), np.int16)
        with AMR_WB_DECODER.create_state("D_IF_init", "D_IF_exit") as decoder:
            AMR_WB_DECODER.call_per_frame("D_IF_decode", decoder, packets, decoded, lost)
    else:
        decoded = np.zeros((len(packets), 160), np.int16)
        with AMR.create_state("Decoder_Interface_init", "Decoder_Interface_exit") as decoder:
            AMR.call_per_frame("Decoder_Interface_Decode", decoder, packets, decoded, lost)
    return decoded


def _list_install_directories() -> tuple[Path, Path]:
    """Return the directories for fetched libraries: the Python environment's, and the user's."""
    return Path(sys.prefix, "codecs"), platformdirs.user_data_path("spklib") / "codecs"


def fetch_libraries() -> Path:
    """Unpack the Debian or Ubuntu packages of `LIBRARIES` without root privileges, and return their directory.

    Raises InputError if the system has no apt-get, the directory is not writable, or the download fails.
    """
    if not shutil.which("apt-get"):
        if sys.platform == "linux":
            hints = ["Install your distribution's bcg729, opencore-amr and vo-amrwbenc."]
        else:
            hints = [f"lib{library.name}: {library.get_install_hint()}" for library in LIBRARIES]
        raise InputError.from_messages("Only Debian's and Ubuntu's packages can be fetched", hints)
    environment_directory, user_directory = _list_install_directories()
    is_writable_venv = sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK)
    directory = environment_directory if is_writable_venv else user_directory
    files.require_writable(directory, is_directory=True)
    script_path = Path(__file__).with_name("get-debs.sh")
    packages = [library.debian for library in LIBRARIES]
    if subprocess.run(["sh", script_path, directory, *packages]).returncode:
        raise InputError(f"apt-get could not download {' '.join(packages)}; check the network and apt's sources")
    return directory


def get_row_addresses(matrix: np.ndarray) -> np.ndarray:
    """Return the memory address of each row, shape (row_count,). They are valid while `matrix` is referenced."""
    return matrix.ctypes.data + matrix.strides[0] * np.arange(len(matrix))


@numba.njit(cache=True, nogil=True)
def _call_per_row(function: Any, argument_rows: np.ndarray) -> None:
    for row in argument_rows:
        function(row[0], row[1], row[2], row[3], row[4], row[5], row[6])


class _LoadedLibrary(NamedTuple):
    handle: ctypes.CDLL
    version: str


def _list_default_directories() -> list[Path]:
    """Return the directories that are searched for a library when SPKLIB_LIBS is unset, in order of precedence."""
    return [
        *(directory for root in _list_install_directories() for directory in root.glob("usr/lib/*")),
        Path(sys.prefix, "lib"),
        Path("/opt/homebrew/lib"),
        Path("/usr/local/lib"),
        *Path("/usr/lib").glob("*-linux-*"),
        Path("/usr/lib64"),
        Path("/usr/lib"),
    ]


@cache
def _load_library(library: Library) -> _LoadedLibrary:
    """Load the first usable file of `library`. SPKLIB_LIBS, if it is set, replaces the default search path."""
    search_path = os.environ.get("SPKLIB_LIBS")
    directories = list(map(Path, search_path.split(os.pathsep))) if search_path else _list_default_directories()
    for directory, pattern in product(directories, _FILE_PATTERNS):
        for path in sorted(directory.glob(pattern.format(library.name))):
            try:
                handle = ctypes.CDLL(str(path))
                return _LoadedLibrary(handle, f"lib{library.name} sha256:{files.compute_digest(path)[:16]}")
            except OSError:  # The file is corrupt, or was built for another architecture.
                continue
    hint = library.get_install_hint()
    if search_path:
        hint += f" Only {search_path} was searched, since SPKLIB_LIBS is set."
    raise UnavailableError(f"lib{library.name} is not installed", hint)
