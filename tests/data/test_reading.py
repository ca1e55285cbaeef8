import numpy as np
import pandas as pd
import pytest

from jaxids.data import read, simulate
from jaxids.data.columns import limits
from jaxids.data.columns.layouts import LAYOUTS
from jaxids.errors import InputError

FRAME = simulate(80, seed=3)
FLOWS = read(FRAME)


def meter(layout, rename=str):
    names = LAYOUTS[layout].features
    return pd.DataFrame({rename(name): [n, n + 0.5] for n, name in enumerate(names)})


@pytest.mark.parametrize("rows", [1, 80])
@pytest.mark.parametrize("dtype", [object, str, "category", "nullable", "arrow"])
def test_any_dtype_reads_the_same(dtype, rows, assert_same):
    frame = FRAME[:rows]
    if dtype in ("nullable", "arrow"):
        frame = frame.convert_dtypes(
            dtype_backend="pyarrow" if dtype == "arrow" else "numpy_nullable"
        )
    else:
        frame = frame.astype(dtype)
    assert_same(read(frame, schema=FLOWS.schema), FLOWS.take(slice(rows)))


def test_parquet_folders_and_frames_agree(tmp_path, assert_same):
    FRAME[:50].to_parquet(tmp_path / "a.parquet")
    FRAME[50:].iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "b.csv")
    flows = read(tmp_path)
    assert_same(flows, FLOWS)
    assert (flows.files[50], flows.rows[50]) == (str(tmp_path / "b.csv"), 2)
    assert flows.column("Source IP").tolist() == FRAME["src_ip"].tolist()
    assert_same(read(flows.frame()), FLOWS)


def test_durations_are_seconds(saved):
    frame = pd.DataFrame({"duration": pd.to_timedelta([1.5, None], "s")})
    for source in (frame, saved(frame.to_parquet())):
        np.testing.assert_equal(read(source).features["duration"], [1.5, np.nan])


def test_a_cut_parquet_file_is_refused(saved):
    with pytest.raises(InputError, match="damaged or cut short"):
        read(saved(FRAME.to_parquet()[:-9]))


def test_identifiers_are_found_by_name_or_by_value():
    frame = FRAME.rename(columns={"src_ip": "a", "time": "b"}).assign(
        c=np.arange(80) + 500,
        d=1.7e9 + np.arange(80) * 3,
        e=[f"k{n}" for n in range(80)],
        f=FRAME["label"],
        attack_code=2,
    )
    roles = read(frame).roles
    assert [roles[name] for name in ("src_port", "attack_code")] == ["identifier", "label"]
    assert [roles[n] for n in "abcdef"] == [
        "address",
        "time",
        "index",
        "time",
        "identifier",
        "label",
    ]


def test_keep_lets_an_identifier_in():
    for source, keep in ((FRAME, ["sport"]), (FLOWS, ["sport"]), (FRAME, "sport")):
        assert set(read(source, keep=keep).features) == {*FLOWS.features, "src_port"}


def test_a_narrower_schema_needs_only_its_columns():
    schema = FLOWS.schema.keep(["TTL", "service"])
    assert list(read(FRAME[["ttl", "service"]], schema=schema).features) == ["service", "ttl"]
    narrowed = read(FLOWS, schema=schema)
    assert list(narrowed.labels) == list(FLOWS.labels)
    assert narrowed.column("dport").tolist() == FRAME["dest_port"].tolist()
    with pytest.raises(InputError, match="lacks 1 of the 2 columns needed: 'service'"):
        read(FRAME[["ttl"]], schema=schema)


def test_keeping_some_features_reads_nothing_again():
    kept = FLOWS.keep(["TTL", "service"])
    assert list(kept.features) == list(kept.schema.columns) == ["service", "ttl"]
    assert kept.features["ttl"] is FLOWS.features["ttl"]
    assert list(kept.fields.proto) == FRAME["proto"].tolist()


def test_a_plain_matrix_keeps_every_column():
    matrix = np.c_[np.arange(50), np.random.default_rng(0).random((50, 40))]
    flows = read(pd.DataFrame(matrix).assign(label=[0, 1] * 25))
    assert list(flows.features) == [str(n) for n in range(41)]
    assert read(matrix, schema=flows.schema).features["0"].tolist() == list(range(50))


def test_spellings_of_one_meter_match_and_another_meter_is_refused():
    schema = read(meter("cicflowmeter")).schema
    short = {"Total Fwd Packets": "Tot_Fwd_Pkts", "Min Packet Length": " pkt len min"}
    flows = read(meter("cicflowmeter").rename(columns=short).iloc[:, ::-1], schema=schema)
    assert flows.features["Total Fwd Packets"].tolist() == [3, 3.5]
    python = {"Flow Bytes/s": "flow_byts_s", "Flow Packets/s": "flow_pkts_s"}
    for other in (meter("cicflowmeter").rename(columns=python).iloc[:, ::-1], meter("netflow")):
        with pytest.raises(InputError, match="another flow meter"):
            read(other, schema=schema)


def test_netflow_with_its_two_labels():
    carried = {"IPV4_SRC_ADDR": "192.0.2.1", "L4_SRC_PORT": 5, "DNS_QUERY_ID": 9}
    flows = read(meter("netflow").assign(**carried, Label=[0, 1], Attack=["Benign", "Theft"]))
    assert tuple(flows.features) == LAYOUTS["netflow"].features
    assert list(flows.labels) == ["normal", "Theft"]


def test_odd_numbers_and_categories_are_kept():
    flows = read(
        pd.DataFrame(
            {
                "rate": ["Infinity", "NaN", "-1", "0x10", " 1e60 "],
                "state": [" SF", "sf", None, "-", "S0"],
            }
        )
    )
    np.testing.assert_equal(flows.features["rate"], [np.inf, np.nan, -1, 16, np.inf])
    assert list(flows.features["state"]) == ["sf", "sf", "-", "-", "s0"]


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 3)
    with pytest.raises(InputError, match=r"column 'service': \d, and the limit is 3"):
        read(FRAME)


def test_no_rows_can_be_scored_but_not_trained_on():
    assert len(read(FRAME[:0], schema=FLOWS.schema)) == 0
    with pytest.raises(InputError, match="holds no flows"):
        read(FRAME[:0])


SAMPLES = {
    "cic2017_ml79_nan_window.csv": ("cicflowmeter", 200, 77, 0),
    "cic2017_flows85_friday.csv": ("cicflowmeter", 299, 78, 0),
    "cic2018_80col.csv": ("cicflowmeter", 154, 78, 150),
    "cicflowmeter_java_v4.csv": ("cicflowmeter", 156, 78, None),
    "cicflowmeter_py.csv": ("cicflowmeter-python", 60, 78, None),
    "iotid20_tabs.csv": ("cicflowmeter", 24, 78, 23),
    "zeek_conn_tsv.log": ("zeek", 141, 15, None),
    "zeek_conn_json.log": ("zeek", 151, 15, None),
    "iot23_conn.log.labeled": ("zeek", 200, 15, 156),
    "argus_tab_labelled.binetflow": ("argus", 299, 11, 277),
    "suricata_eve.json": ("suricata", 120, 13, None),
    "kdd99_10pct_head.data": ("kdd", 153, 41, 2),
    "nslkdd_header.csv": ("kdd", 200, 41, 108),
    "nslkdd_excel_column1.csv": ("kdd", 201, 41, 120),
    "nslkdd_test21.arff": ("kdd", 201, 41, 163),
    "unsw_raw49_headerless.csv": ("unsw-nb15", 203, 40, 54),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_exports(name, samples):
    flows = read(samples / name)
    attacks = None if flows.labels is None else flows.attack.sum()
    assert (flows.schema.layout, len(flows), len(flows.features), attacks) == SAMPLES[name]


def test_a_real_export_under_the_wrong_header(samples):
    with pytest.raises(InputError, match=r"'id' holds addresses.*'label' holds a count"):
        read(samples / "unsw_wrong_header.csv")
