"""Tests of `spklib.outputs.directory`."""

from spklib.outputs import OutputDirectory


def stage_update(directory, **contents):
    staging_directory = directory.begin_update(keep_files=False)
    for name, text in contents.items():
        staging_directory.write_bytes(name, text.encode())


def read_files(path):
    return {child.name: child.read_text() for child in path.iterdir() if child.name != ".spk"}


def test_commit_update_preserves_files_that_user_wrote_or_edited(tmp_path):
    directory = OutputDirectory(tmp_path)
    stage_update(directory, edited="1", removed="1", replaced="1")
    directory.commit_update()
    (tmp_path / "edited").write_text("user's edit")
    (tmp_path / "added").write_text("user's file")
    stage_update(directory, edited="2", replaced="2", added="2")
    directory.commit_update()
    backups = {"edited.yours-1": "user's edit", "added.yours-1": "user's file"}
    assert read_files(tmp_path) == {"edited": "2", "replaced": "2", "added": "2"} | backups


def test_validate_completes_interrupted_update(tmp_path):
    directory = OutputDirectory(tmp_path)
    stage_update(directory, a="1", b="1")
    directory.commit_update()
    stage_update(directory, a="2", b="2")
    (tmp_path / ".spk/next").rename(tmp_path / ".spk/ready")
    (tmp_path / ".spk/ready/a").replace(tmp_path / "a")
    directory.validate()
    assert read_files(tmp_path) == {"a": "2", "b": "2"}
