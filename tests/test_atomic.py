import pytest

from jaxids import InputError
from jaxids.atomic import writing_file, writing_folder


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="full"), writing_file(path) as draft:
        draft.write_text("ne")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_folder_is_overwritten_only_if_asked_and_keeps_other_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="already exists"), writing_folder(tmp_path):
        pass
    with writing_folder(tmp_path, overwrite=True) as draft:
        (draft / "result").write_text("new")
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"notes": "mine", "result": "new"}
    with pytest.raises(InputError, match="is a file"), writing_folder(tmp_path / "notes" / "a"):
        pass
