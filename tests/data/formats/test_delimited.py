import bz2
import csv
import gzip
import lzma

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxids.data import read, simulate, stream
from jaxids.data.columns import limits
from jaxids.data.columns.layouts import LAYOUTS
from jaxids.data.formats import headers, lines
from jaxids.errors import InputError

FRAME = simulate(60, seed=1)
TEXT = FRAME.to_csv(index=False)
HEADER, *ROWS = TEXT.splitlines()
CLEAN = read(FRAME)
COMMAS = "," * (FRAME.shape[1] - 1)


def joined(*parts):
    return "\n".join(parts) + "\n"


SAME = {
    "plain": TEXT,
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "pandas index": FRAME.to_csv(),
    "columns reversed": FRAME.iloc[:, ::-1].to_csv(index=False),
    "a column twice": FRAME[[*FRAME.columns, "ttl"]].to_csv(index=False),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no final line feed": TEXT.rstrip(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "cp1252 title": joined("Réseau – März", TEXT).encode("cp1252"),
    "NULs": TEXT.replace(",normal\n", ",normal\0\n" + "\0" * 99, 2),
    "upper case": TEXT.upper(),
    "padding": TEXT.replace(",", " , "),
    "separator after each line": TEXT.replace("\n", ",\n"),
    "separator after each row": joined(HEADER, *(row + "," for row in ROWS)),
    "title rows": joined("Flows of 4 March", "sep=,", "Exported,2024" + COMMAS[1:], "", TEXT),
    "empty rows": joined(HEADER, "", *ROWS[:9], COMMAS, "  ", *ROWS[9:], COMMAS),
    "header again": joined(HEADER, *ROWS[:30], "\ufeff" + HEADER.upper(), *ROWS[30:]),
    "totals": joined(HEADER, *ROWS, "Total" + COMMAS[:9] + "12" + COMMAS[9:]),
    "line break in a cell": TEXT.replace(",normal\n", ',"normal\n"\n', 3),
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zstd": pa.compress(TEXT.encode(), "zstd", asbytes=True),
    "a second table in another order": joined(HEADER, *ROWS[:30])
    + FRAME.iloc[30:, ::-1].to_csv(index=False),
    "a line that is too long": joined(HEADER, *ROWS[:9], "x" * (limits.LINE_BYTES + 1), *ROWS[9:]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_way_of_saving_a_table_reads_the_same(form, saved, assert_same):
    assert_same(read(saved(SAME[form])), CLEAN)


@pytest.mark.parametrize("form", ["plain", "crlf", "empty rows", "semicolons and decimal commas"])
def test_block_boundaries_change_nothing(form, saved, assert_same, monkeypatch):
    whole = read(saved(SAME[form]))
    monkeypatch.setattr(lines, "BLOCK_BYTES", 701)
    parts = list(stream(saved(SAME[form]), schema=CLEAN.schema))
    assert len(parts) > 5
    assert np.concatenate([part.rows for part in parts]).tolist() == whole.rows.tolist()
    assert_same(read(saved(SAME[form])), CLEAN)


def test_skipped_lines_are_counted_with_their_numbers(saved):
    flows = read(saved(joined("Title", HEADER, ROWS[0], HEADER, COMMAS, "", *ROWS[1:], "1,2")))
    assert {record.reason: record.lines for record in flows.skipped} == {
        "text above the first row": (1,),
        "the header again": (4,),
        "no values": (5,),
        "too few or too many fields": (66,),
    }
    assert flows.rows.tolist() == [3, *range(7, 66)]


@pytest.mark.parametrize("lost", [2, 4, 30])
def test_a_last_line_cut_short_is_no_flow(lost, saved, assert_same):
    flows = read(saved(joined(TEXT + ROWS[0])[:-lost]))
    assert_same(flows, CLEAN)
    assert flows.skipped[0].lines == (62,)


def test_a_header_of_numbers_is_no_row(saved):
    flows = read(saved("0,1,2,label\n,,7,normal\n4,5,6,dos\n"))
    assert (flows.features["2"].tolist(), flows.attack.tolist()) == ([7, 6], [False, True])


def test_a_stray_quote_costs_one_line(saved):
    rows = [*ROWS[:5], ROWS[5].replace(",", ',"', 1), *ROWS[6:]]
    assert read(saved(joined(HEADER, *rows))).rows.tolist() == [*range(2, 7), *range(8, 62)]


def test_text_for_a_number_refuses_training_but_only_skips_a_line_of_a_stream(saved):
    frame = FRAME.astype({"ttl": object})
    frame.loc[7, "ttl"] = "#DIV/0!"
    path = saved(frame.to_csv(index=False))
    with pytest.raises(InputError, match="line 9: column 'ttl' holds '#DIV/0!'"):
        read(path)
    parts = list(stream(path, schema=CLEAN.schema))
    assert sum(map(len, parts)) == 59
    assert [record.lines for part in parts for record in part.skipped] == [(9,)]


REFUSED = {
    "is empty": "",
    "holds no flows": HEADER + "\n",
    "is not text": bytes(range(255, -1, -1)) * 20,
    "zip archive or a workbook": b"PK\x03\x04" + bytes(50),
    "damaged or cut short": gzip.compress(TEXT.encode())[:-40],
    "names 19 columns": joined(HEADER.partition(",")[2], *ROWS),
    "is not one table": joined(HEADER, *ROWS, *(row + ",1" for row in ROWS[:20])),
    "decimal one or set off thousands": "bytes;packets\n1.234;5\n17;1\n",
    "'1,234', which is not a plain number": 'bytes,rate\n"1,234",0.5\n17,1.5\n',
    "two columns 'a' that differ": "a,b,a\n1,2,3\n",
    "the limit is 4,096": joined(*[",".join(["7"] * (limits.COLUMNS + 1))] * 2),
    "a line longer than the limit": "x" * (limits.LINE_BYTES + 1),
    "nfdump -r FILE -o csv": b"\x0c\xa5\x02\x00" + bytes(50),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(cause, saved):
    with pytest.raises(InputError, match=cause):
        read(saved(REFUSED[cause]))


def kdd_row(number, label):
    return f"{number},tcp,http,SF," + ",".join(["5"] * 37) + f",{label}"


KDD = [kdd_row(0, "normal"), kdd_row(3, "neptune"), kdd_row(9, "satan")]
ARFF = [
    "% a comment",
    "@RELATION kdd",
    *(f"@attribute '{name}' real" for name in (*LAYOUTS["kdd"].features, "class")),
    "@data",
    "% another",
    *(row.replace("http", "'http'") for row in KDD),
]


@pytest.mark.parametrize(
    "rows",
    [
        [row + ",21" for row in KDD],
        [row + "." for row in KDD],
        [row + ",21," for row in KDD],
        [",".join(f"Column{n}" for n in range(1, 43)), *KDD],
        ["," + ",".join(map(str, range(42))), *(f"{n},{row}" for n, row in enumerate(KDD))],
        ARFF,
    ],
    ids=["nsl-kdd", "kdd99", "final separator", "excel", "pandas", "arff"],
)
def test_kdd_is_known_in_its_forms(rows, saved):
    flows = read(saved(joined(*rows)))
    assert tuple(flows.features) == LAYOUTS["kdd"].features
    assert flows.features["duration"].tolist() == [0, 3, 9]
    assert list(flows.families) == ["normal", "DoS", "Probe"]


EDITS = st.lists(
    st.tuples(
        st.integers(0, len(TEXT) - 1),
        st.integers(0, 200),
        st.sampled_from([b"", b"\n", b'"', b",", b";", b"\0", b"\xff", b"\r", b"#", b"e", b"{"]),
    ),
    min_size=1,
    max_size=3,
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(EDITS, st.booleans())
def test_damage_gives_right_rows_or_a_clear_error(tmp_path_factory, edits, is_cut):
    data = TEXT.encode()
    for at, lost, junk in edits:
        data = data[:at] + junk + data[at + lost :]
    data = data[: edits[0][0]] if is_cut else data
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(data)
    try:
        read(path)
        flows = read(path, schema=CLEAN.schema)
    except InputError:
        return
    written = [line.decode("latin-1") for line in data.splitlines()]
    for number, line in enumerate(written, 1):
        if line in ROWS:  # a line that the damage spared is read, and read rightly
            at = flows.rows.tolist().index(number)
            for name, column in flows.features.items():
                assert column[at] == CLEAN.features[name][ROWS.index(line)]
    if b'"' not in data:  # quotes may join lines
        counted = len(flows) + sum(record.count for record in flows.skipped)
        assert counted == sum(bool(line.strip()) for line in written) - 1


def test_rows_that_belie_their_header_are_not_judged_again_for_each_line(monkeypatch):
    tries, delimited = [], headers._delimited
    monkeypatch.setattr(headers, "_delimited", lambda *a: tries.append(a) or delimited(*a))
    with pytest.raises(InputError, match="line 1 names"):
        headers.find([HEADER + ",one more", *ROWS], "flows.csv", is_whole=True)
    assert len(tries) == 2


def test_no_cell_is_lost_to_its_columns_type(saved, cells):
    text = "id,huge,code,day,bytes\n7,1,007,,1\n" + f"{2**60 + 1},{2**64 + 1},12e45,2024-03-05,2\n"
    assert cells(saved(text))[0][1] == {
        "id": 2**60 + 1,
        "huge": str(2**64 + 1),
        "code": "12e45",
        "day": "2024-03-05",
        "bytes": 2,
    }


def test_a_late_line_settles_the_decimal_mark(saved, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 16)
    text = "bytes;rate\n" + "5;1\n" * 9 + "6;1,250\n" + "7;2\n" * 9 + "8;0,5\n"
    assert read(saved(text)).features["rate"][[9, -1]].tolist() == [1.25, 0.5]


def test_windows_text_is_read_wherever_it_first_appears(saved, cells):
    text = "bytes,site\n" + "1,Lyon\n" * 9000 + "2,Orléans\n"
    assert cells(saved(text.encode("cp1252")))[0][-1]["site"] == "Orléans"


def test_points_that_set_off_thousands_are_not_taken_for_decimal_ones(saved):
    assert read(saved("bytes\trate\n1.234\t1\n5\t2.500\n")).features["rate"].tolist() == [1, 2.5]
    with pytest.raises(InputError, match=r"'1\.234'"):
        read(saved("bytes\trate\n1.234\t1\n5\t0,5\n"))
