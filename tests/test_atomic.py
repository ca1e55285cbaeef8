import re
import threading
from concurrent.futures import ThreadPoolExecutor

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


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_writers_at_once_one_is_left_whole(tmp_path, overwrite):
    both_ready = threading.Barrier(2)

    def write(name):
        with writing_folder(tmp_path / "ids", overwrite, re.compile("arrays-.")) as draft:
            (draft / f"arrays-{name}").touch()
            (draft / "index").write_text(f"arrays-{name}")
            both_ready.wait()

    with ThreadPoolExecutor(2) as pool:
        errors = [pool.submit(write, name) for name in "ab"]
    assert sum(error.exception() is not None for error in errors) == (0 if overwrite else 1)
    named = (tmp_path / "ids" / "index").read_text()
    assert sorted(file.name for file in (tmp_path / "ids").iterdir()) == [named, "index"]
