import numpy as np
import pyarrow as pa
import pytest

from jaxids import InputError
from jaxids.behaviour.allow import AllowList

FLOWS = pa.table(
    {
        "src_ip": ["10.0.0.0", "10.0.0.9", "192.0.2.7", "2001:DB8:0::1", None, "a name"],
        "dest_ip": ["192.0.2.7", "192.0.2.8", "10.0.0.9", "fe80::1", None, "10.0.1.0"],
        "dest_port": [873, 443, 22, 443, None, 8080],
    }
)


def allowed(source, kind="beacon"):
    return np.flatnonzero(AllowList(source)(kind, FLOWS)).tolist()


@pytest.mark.parametrize(
    ("rows", "spellings"),
    [
        ([1, 2], ["10.0.0.9", "Host: 10.0.0.9", "ip=10.0.0.9 # scanner", '- "10.0.0.9",']),
        ([1], ["from 10.0.0.9", "SRC_IP=10.0.0.9", "from host 10.0.0.9", "10.0.0.9 -> any"]),
        ([2], ["to 10.0.0.9", "dst:10.0.0.9", "* -> 10.0.0.9", "from any to 10.0.0.9"]),
        ([0, 1, 2], ["10.0.0.0/24", "10.0.0.5 / 24", "10.0.0.*", "10.0.0.0 – 10.0.0.9"]),
        ([0, 1, 2], ["10.0.0.0, 10.0.0.9", "net 10.0.0.0/255.255.255.0"]),
        ([0], ["from 10.0.0.0/8 to 192.0.2.7 port 873", "10.*→192.0.2.7:873", "tcp/873"]),
        ([1, 3], ["443", "port 443", "dest_port=443/tcp", "ports 400-500", "ports: 80, 443"]),
        ([3], ["2001:db8::/32", "to [fe80::1]:443", "host:fe80::1"]),
        ([1], ["beacon from 10.0.0.9", "Beacons, uploads from 10.0.0.9", "10.0.0.9 443 beacon"]),
        ([0, 1], ["hosts 10.0.0.0, 10.0.0.9 ports 443, 873"]),
        ([], ["Port Scan from 10.0.0.9", "kind: port_scan", "scans", "# 10.0.0.9", ""]),
        ([0, 1, 2, 3, 4, 5], ["beacon"]),
    ],
)
def test_a_rule_means_the_same_however_it_is_typed(rows, spellings):
    assert {rule: allowed([rule]) for rule in spellings} == dict.fromkeys(spellings, rows)


def test_rules_add_up_and_keep_their_own_conditions():
    assert allowed(["to 192.0.2.7 port 873", "to 192.0.2.8 port 873", "from 192.0.2.7"]) == [0, 2]
    assert allowed(["port 22", "port 8080", "upload"]) == [2, 5]
    assert allowed(["scan port 22", "scan"], "host-scan") == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding):
    text = "port 22\r\n\r\n# Zoë's backup\r\n\tto 192.0.2.7  \r\n"
    (tmp_path / "allow.txt").write_bytes(text.encode(encoding))
    assert allowed(tmp_path / "allow.txt") == [0, 2]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("10.0.0.256", "no IP address"),
        ("10.0.0.9-10.0.0.1", "no IP address"),
        ("backup.example.org", "Host names are not looked up"),
        ("becon from 10.0.0.9", "the kinds are port-scan"),
        ("port 70000", "no port from 0 to 65535"),
        ("10.0.0.1:http", "no port from 0 to 65535"),
        ("source port 53", "only the destination port"),
        ("beacon from", "needs an address"),
        ("10.0.0.1 10.0.0.2 873", "'from A to B'"),
        ("any", "names no host"),
    ],
)
def test_a_bad_line_is_named(tmp_path, rule, cause):
    (tmp_path / "allow.txt").write_text(f"# ours\n10.0.0.9\n{rule}\n")
    with pytest.raises(InputError, match=f"allow.txt, line 3: .*{cause}"):
        AllowList(tmp_path / "allow.txt")
