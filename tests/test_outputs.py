import pandas as pd
import pytest

from jaxids.outputs import ALERT_COLUMNS, kind_of


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b'{"event_type":"alert","score":2,"reasons":[],"file":"a","row":2}\n', "alerts"),
        (b'{"event_type":"alert","incident":{}}\n', "incidents"),
        (ALERT_COLUMNS.encode() + b"\n", "alerts"),
        (b'{"event_type":"alert","src_ip":"10.0.0.1","alert":{"signature_id":1}}\n', None),
        (b"timestamp,src_ip,src_port,dest_ip,dest_port,proto,bytes\n", None),
        (ALERT_COLUMNS.encode() + b",my notes\n", None),
        (b'{"event_type":', None),
        (b"PAR1 cut short", None),
        (b"{\xff\x00", None),
        (b"", None),
    ],
)
def test_only_the_output_of_jaxids_has_a_kind(tmp_path, content, kind):
    (tmp_path / "file").write_bytes(content)
    assert kind_of(tmp_path / "file") == kind


def test_parquet_is_known_by_its_columns(tmp_path):
    pd.DataFrame(columns=ALERT_COLUMNS.split(",")).to_parquet(tmp_path / "alerts")
    pd.DataFrame({"bytes": [1]}).to_parquet(tmp_path / "flows")
    assert [kind_of(tmp_path / name) for name in ("alerts", "flows")] == ["alerts", None]
