import json

from jaxids.studies.report.written import LEDGER, write_all


def contents(folder):
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_only_files_that_are_as_they_were_written_are_replaced_or_removed(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    names = ["runs.csv", "t/edited.tex", "t/plain.tex", "t/gone.tex", "t/gone-edited.tex"]
    write_all(tmp_path, dict.fromkeys(names, b"first"))
    for name in ("t/edited.tex", "t/gone-edited.tex"):
        (tmp_path / name).write_text("edited")
    paths = write_all(tmp_path, dict.fromkeys(names[:3], b"second"))
    assert paths["t/edited.tex"] == tmp_path / "t/edited.new.tex"
    assert contents(tmp_path) == {
        "runs.csv": "mine",
        "runs.new.csv": "second",
        "t/edited.tex": "edited",
        "t/edited.new.tex": "second",
        "t/plain.tex": "second",
        "t/gone-edited.tex": "edited",
    }


def test_nothing_outside_the_folder_is_touched(tmp_path):
    folder, outside = tmp_path / "study", tmp_path / "paper.tex"
    outside.write_text("first")
    write_all(folder, {"a.tex": b"first"})
    ledger = json.loads((folder / LEDGER).read_text())
    (folder / LEDGER).write_text(json.dumps(ledger | {"../paper.tex": ledger["a.tex"]}))
    (folder / "a.tex").unlink()
    (folder / "a.tex").symlink_to(outside)
    write_all(folder, {"a.tex": b"second"})
    assert (outside.read_text(), (folder / "a.new.tex").read_text()) == ("first", "second")
