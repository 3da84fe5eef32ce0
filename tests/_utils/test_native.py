import os

import pytest

from spklib._utils import native
from spklib.errors import InputError, UnavailableError

ABSENT_LIBRARY = native.Library("absent", debian="libabsent0", homebrew="absent", msys2="absent")


def test_get_version_gives_install_command_for_missing_library():
    with pytest.raises(UnavailableError, match="apt-get install libabsent0"):
        ABSENT_LIBRARY.get_version()


@pytest.mark.parametrize(
    ("library", "platform", "expected"),
    [
        (ABSENT_LIBRARY, "darwin", "brew install absent"),
        (ABSENT_LIBRARY, "win32", "pacman"),
        (native.BCG729, "darwin", "-DBUILD_SHARED_LIBS=ON"),
    ],
)
def test_get_install_hint_gives_command_for_platform(library, platform, expected):
    assert expected in library.get_install_hint(platform)


@pytest.mark.parametrize("library", native.LIBRARIES, ids=lambda library: library.name)
def test_get_install_hint_does_not_replace_search_path_on_macos(library):
    assert "SPKLIB_LIBS" not in library.get_install_hint("darwin")


def test_fetch_libraries_reports_failed_download(tmp_path, monkeypatch):
    monkeypatch.setattr(native, "_list_install_directories", lambda: (tmp_path / "codecs",) * 2)
    mock_apt_path = tmp_path / "apt-get"
    mock_apt_path.write_text("#!/bin/sh\nexit 100\n")
    mock_apt_path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(InputError, match="could not download libbcg729-0"):
        native.fetch_libraries()


def test_fetch_libraries_requires_apt(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="Only Debian's and Ubuntu's"):
        native.fetch_libraries()
