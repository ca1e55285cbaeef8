"""How a stream's bytes are split in time changes no result."""

import gzip
import json
import os
import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxids
from jaxids.data import read, simulate, sources, stream
from jaxids.data.columns import limits
from jaxids.data.columns.batch import Skipped, tally
from jaxids.data.formats import streams
from jaxids.errors import InputError

FRAME = simulate(250, seed=4)
LONG = b"x" * 3000
JUNK = np.random.default_rng(0).bytes(600)


def damaged(top, rows, new_top, new_rows):
    """A log with every kind of damage, which is then rotated and gains a column."""
    torn = [row[: 30 + 9 * n] for n, row in enumerate(rows[:6])]
    lines = [*top, torn[0], *rows[:20], *torn, *rows[20:60], JUNK, LONG, b"", *rows[60:70]]
    lines += [top[-1][:-25] if top else b"", *rows[70:80], b"tail: file truncated"]
    return b"\n".join([*lines, *top, *rows[80:100], *new_top, *new_rows[100:], rows[0][:-40]])


def table(frame, **options):
    header, *rows = frame.to_csv(index=False, **options).encode().splitlines()
    return [header], rows


def zeek(frame):
    (header,), rows = table(frame, sep="\t")
    return [b"#close\t2024-03-05", b"#separator \\x09", b"#path\tconn", b"#fields\t" + header], rows


def records(frame):
    return [], [json.dumps(r).encode() for r in frame.astype({"time": str}).to_dict("records")]


LATER = FRAME.iloc[:, ::-1].assign(sensor="north")
PLAIN = damaged(*table(FRAME), *table(LATER))
STREAMS = {
    "csv": PLAIN.replace(b",normal\n", b',"normal\n"\n', 9).replace(b",tcp,", b',"tcp,', 1),
    "semicolons": damaged(
        *table(FRAME, sep=";", decimal=","), *table(LATER, sep=";", decimal=",")
    ).replace(b"\n", b"\r\n"),
    "utf-16": PLAIN.decode("latin-1").encode("utf-16"),
    "gzip": gzip.compress(PLAIN),
    "zeek": damaged(*zeek(FRAME), *zeek(LATER)),
    "json": damaged(*records(FRAME), *records(LATER)),
}


@pytest.fixture(scope="module")
def detector():
    """Of the same shapes as the one in the tests of `detect`, so that they share compiled code."""
    settings = {"joint.trees": 30, "training.evaluations": 300}
    return jaxids.train(simulate(3000, seed=0), settings=settings)


@contextmanager
def pipe(write):
    """The name of a pipe that `write` is given the other end of."""
    ours, theirs = os.pipe()

    def feed():
        with os.fdopen(theirs, "wb", buffering=0) as end:
            write(end)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield f"/dev/fd/{ours}"
    finally:
        os.close(ours)
        feeder.join()


def watched(source, detector):
    """The lines that gave flows, those that gave alerts, and those skipped for each reason."""
    parts = list(stream(source, schema=detector.schema))
    rows = [row for part in parts for row in part.rows]
    alerts = [row for part in parts if len(part) for row in part.rows[detector.predict(part)]]
    skipped = tally(record for part in parts for record in part.skipped)
    return rows, alerts, {record.reason: (record.count, record.lines) for record in skipped}


@pytest.mark.parametrize("form", STREAMS)
def test_cuts_and_delays_change_nothing(form, detector, saved, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 2000)
    data = STREAMS[form]
    expected = watched(saved(data), detector)
    assert len(expected[0]) == len(FRAME) - (form == "csv")
    assert 0 < len(expected[1]) < len(FRAME)
    places = st.integers(1, len(data) - 1) | st.integers(1, 500)

    @settings(max_examples=8, derandomize=True, deadline=None, database=None)
    @given(st.dictionaries(places, st.sampled_from([0, 0.01]), min_size=4, max_size=12))
    def check(delays):
        def write(end):
            cuts = sorted(delays)
            for start, stop in zip([0, *cuts], [*cuts, len(data)], strict=True):
                end.write(data[start:stop])
                time.sleep(delays.get(stop, 0))

        with pipe(write) as name:
            assert watched(name, detector) == expected

    check()


@pytest.mark.parametrize("form", [form for form in STREAMS if form != "gzip"])
def test_a_few_bytes_at_a_time_give_the_same_cells(form, saved, cells, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 2000)
    path = saved(STREAMS[form])
    whole, skipped = cells(path, lenient=True)
    data = STREAMS[form]
    pieces = (data[at : at + 11] for at in range(0, len(data), 11))
    monkeypatch.setattr(streams, "chunks", lambda *_: pieces)
    monkeypatch.setattr(sources, "_is_capture", lambda _: False)
    rows, skipped_in_pieces = cells(path, lenient=True)
    assert skipped_in_pieces == skipped
    assert [{name: row[name] for name in FRAME} for row in rows] == [
        {name: row[name] for name in FRAME} for row in whole
    ]


def test_a_quiet_pipe_says_at_once_what_it_skipped_and_a_signal_ends_it():
    (header,), rows = table(FRAME)
    finished = threading.Event()

    def write(end):
        end.write(b"\n".join([header, rows[0], b""]))
        time.sleep(0.05)
        end.write(rows[1][:50] + b"\n")
        finished.wait(60)

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pipe(write) as name:
        try:
            parts = sources.batches(name, lenient=True)
            assert {isinstance(next(parts), Skipped) for _ in range(2)} == {True, False}
            threading.Timer(0.05, signal.raise_signal, [signal.SIGUSR1]).start()
            with pytest.raises(KeyboardInterrupt):
                next(parts)
        finally:
            finished.set()
            signal.signal(signal.SIGUSR1, before)


def test_damage_is_judged_over_the_whole_file(saved, cells):
    (header,), rows = table(FRAME)
    assert len(read(saved(b"\n".join([header, *rows[:2], *[b"1,2"] * 9, *rows[2:]])))) == len(FRAME)
    mostly_torn = saved(b"\n".join([header, *rows, *[b"1,2"] * 1001]))
    with pytest.raises(InputError, match="not one table: line 252 and 1,000 more"):
        cells(mostly_torn, lenient=True)


def test_a_watch_that_starts_without_a_header_takes_the_next_one(saved, cells):
    top, rows = zeek(FRAME)
    other = [b"#path\tdns", b"#fields\tts\tquery", b"1.5\texample.org"]
    found, skipped = cells(saved(b"\n".join([*rows[:3], *top, rows[3], *other, *top, rows[4]])))
    assert [row.get("ttl") for row in found] == [None] * 3 + FRAME["ttl"][3:5].tolist()
    assert skipped == {"a record that is no flow": (11,)}


OPENINGS = {
    "a NUL": b"\0\x01junk\n",
    "NULs": b"\0" * 300 + b"\n",
    "a false byte-order mark": b"\xff\xfe\0\x80 junk\n",
    "half of gzip's magic number": b"\x1f\x8bjunk\n",
    "a brace": b"{\n",
    "a message in JSON": b'{"level": "info", "message": "started"}\n',
    "a notice": b"==> flows <==\n",
    "many lines of junk": np.random.default_rng(1).bytes(100_000) + b"\n",
    "many lines of text": b"waiting for the sensor\n" * 700,
}


@pytest.mark.parametrize("form", [table, zeek, records])
@pytest.mark.parametrize("opening", OPENINGS)
def test_a_watch_survives_whatever_comes_first(opening, form, cells):
    top, rows = form(FRAME[:9])
    with pipe(lambda end: end.write(OPENINGS[opening] + b"\n".join([*top, *rows, b""]))) as name:
        found, _ = cells(name, lenient=True)
    sent = [row["bytes_sent"] for row in found if row.get("bytes_sent") is not None]
    assert sent == FRAME["bytes_sent"][:9].tolist()


@pytest.mark.parametrize("form", [table, zeek, records])
def test_a_watch_may_join_in_the_middle_of_a_line(form, detector):
    top, rows = form(FRAME[:20])
    data = b"\n".join([rows[0][40:], *rows[1:10], *top, *rows[10:], b""])
    with pipe(lambda end: end.write(data)) as name:
        scored, _, skipped = watched(name, detector)
    assert len(scored) == (10 if top else 19)
    assert len(scored) + sum(count for count, _ in skipped.values()) == 20


def test_a_watch_may_join_in_the_middle_of_the_header(detector):
    (header,), rows = table(FRAME)
    data = b"\n".join([header[30:], *rows, *rows, header, *rows[:7], b""])
    with pipe(lambda end: end.write(data)) as name:
        scored, _, skipped = watched(name, detector)
    assert (len(scored), sum(count for count, _ in skipped.values())) == (7, 501)


def test_much_junk_below_a_header_does_not_hide_it(saved, cells):
    top, rows = table(FRAME)
    path = saved(b"\n".join([*top, *rows[:9], *[b"\x01\xff"] * 5000, *rows[9:], b""]))
    assert len(cells(path, lenient=True)[0]) == len(FRAME)


def test_a_watch_may_start_with_another_of_zeeks_logs(cells):
    top, rows = zeek(FRAME[:4])

    def log(path):
        return b"\n".join([b"#path\t" + path, top[-1], *rows, b""])

    for paths, count in [(b"dns conn conn_long conn", 8), (b"conn_red dns conn_red", 8)]:
        with pipe(lambda end, paths=paths: end.write(b"".join(map(log, paths.split())))) as name:
            assert len(cells(name, lenient=True)[0]) == count
