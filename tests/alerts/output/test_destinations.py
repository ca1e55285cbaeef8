import io
import json
import os
import sys
import threading

import pandas as pd
import pyarrow as pa
import pytest

from jaxids import InputError
from jaxids.alerts.output import destinations
from jaxids.alerts.output.writers import FORMATS
from jaxids.alerts.table import COLUMNS
from jaxids.outputs import ALERT_COLUMNS, kind_of

READERS = {".jsonl": lambda path: pd.read_json(path, lines=True), ".csv": pd.read_csv}
READERS[".parquet"] = pd.read_parquet


@pytest.fixture(params=READERS)
def out(request, tmp_path):
    return tmp_path / f"alerts{request.param}"


def alert(row):
    return pa.Table.from_pylist([{"alert": True, "reasons": [], "row": row}], COLUMNS)


def write(path, *rows, error=None, **options):
    with destinations.writing(path, FORMATS[path.suffix], **options) as write:
        for row in rows:
            write(alert(row))
        if error:
            raise error


def rows(path):
    return READERS[path.suffix](path)["row"].tolist()


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("error", [KeyboardInterrupt, InputError, OSError])
def test_alerts_survive_under_the_name_asked_for(out, error, is_live):
    with pytest.raises(error):
        write(out, 1, 2, error=error, is_live=is_live)
    assert rows(out) == [1, 2] and list(out.parent.iterdir()) == [out]
    assert kind_of(out) == "alerts"


def test_a_restarted_watch_adds_to_its_alerts_unless_asked(out):
    write(out, 1, is_live=True)
    with pytest.raises(KeyboardInterrupt):
        write(out, 2, error=KeyboardInterrupt, is_live=True)
    with pytest.raises(InputError):
        write(out, error=InputError, is_live=True)
    write(out, 3, is_live=True)
    assert rows(out) == [1, 2, 3]
    write(out, 4, is_live=True, overwrite=True)
    assert rows(out) == [4]


def test_a_run_cut_short_keeps_both_the_earlier_alerts_and_its_own(out, caplog):
    caplog.set_level("INFO")
    write(out, 1)
    write(out, 2)
    for row, mark in [(3, "partial"), (4, "partial-2")]:
        with pytest.raises(KeyboardInterrupt):
            write(out, row, error=KeyboardInterrupt)
        assert rows(out.with_suffix(f".{mark}{out.suffix}")) == [row]
        assert f"alerts.{mark}{out.suffix}" in caplog.text
    assert rows(out) == [2]


def test_a_failure_before_any_alert_leaves_no_file(out):
    with pytest.raises(InputError):
        write(out, error=InputError)
    assert list(out.parent.iterdir()) == []


def test_half_a_line_does_not_spoil_the_next(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"timest')
    write(tmp_path / "a.jsonl", 1, is_live=True)
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[1])["row"] == 1


def test_an_earlier_table_with_fewer_columns_is_continued(tmp_path):
    (tmp_path / "a.csv").write_text(ALERT_COLUMNS + "\n")
    write(tmp_path / "a.csv", 1, is_live=True)
    assert rows(tmp_path / "a.csv") == [1]


@pytest.mark.parametrize("overwrite", [False, True])
def test_no_input_is_an_output(tmp_path, monkeypatch, overwrite):
    log = tmp_path / "logs" / "conn.log"
    log.parent.mkdir()
    log.write_text("flows")
    (tmp_path / "link.log").symlink_to(log)
    os.link(log, tmp_path / "twin.log")
    with log.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for source in (log, log.parent, "-"):
            for name in (log, tmp_path / "link.log", tmp_path / "twin.log"):
                with pytest.raises(InputError, match="is one of the inputs"):
                    destinations.check({"alerts": name}, [source], overwrite)


def test_only_output_of_the_same_kind_is_replaced_unasked(out, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    write(out, 1)
    destinations.check({"alerts": out}, [out.parent, "-"], overwrite=False)
    with pytest.raises(InputError, match="holds no incidents from jaxids"):
        destinations.check({"incidents": out}, [], overwrite=False)
    out.write_text("my notes")
    with pytest.raises(InputError, match="--overwrite"):
        destinations.check({"alerts": out}, [], overwrite=False)
    destinations.check({"alerts": out}, [], overwrite=True)
    with pytest.raises(InputError, match="named for two outputs"):
        destinations.check({"alerts": out, "incidents": out}, [], overwrite=True)


def test_two_names_of_one_file_are_not_two_outputs(tmp_path):
    (tmp_path / "a.jsonl").touch()
    os.link(tmp_path / "a.jsonl", tmp_path / "b.jsonl")
    outputs = {"alerts": tmp_path / "a.jsonl", "incidents": tmp_path / "b.jsonl"}
    with pytest.raises(InputError, match="named for two outputs"):
        destinations.check(outputs, [], overwrite=True)


def test_standard_output_is_known_under_any_name(tmp_path, monkeypatch):
    with (tmp_path / "conn.log").open("a") as redirected:
        monkeypatch.setattr(sys, "stdout", redirected)
        assert destinations.is_standard_output(tmp_path / "conn.log")
        assert not destinations.is_standard_output(tmp_path / "other.log")
        with pytest.raises(InputError, match="leads into the input"):
            destinations.check({}, [tmp_path / "conn.log"], overwrite=True)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize(
    "rotate",
    [lambda path: path.rename(path.with_suffix(".1")), lambda path: os.truncate(path, 0)],
    ids=["moved", "emptied"],
)
def test_a_rotated_output_begins_again_under_its_name(tmp_path, suffix, rotate):
    out = tmp_path / f"alerts{suffix}"
    with destinations.writing(out, FORMATS[suffix], is_live=True) as write:
        write(alert(1))
        rotate(out)
        write(alert(2))
        write(alert(3))
    assert rows(out) == [2, 3]


def test_an_unbuffered_output_that_takes_only_part_of_a_write_is_an_error(monkeypatch):
    reader, writer = os.pipe()
    leaves_early = threading.Thread(target=lambda: (os.read(reader, 10), os.close(reader)))
    leaves_early.start()
    with io.TextIOWrapper(io.FileIO(writer, "wb")) as unbuffered:
        monkeypatch.setattr(sys, "stdout", unbuffered)
        with pytest.raises(BrokenPipeError), destinations.writing(None, FORMATS[""]) as write:
            write(alert(1).take([0] * 10_000))
