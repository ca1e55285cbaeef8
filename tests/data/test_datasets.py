import gzip
import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from jaxids.data import DATASETS, official_test, read, simulate
from jaxids.errors import InputError

TEXT = simulate(30).to_csv(index=False).encode()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on this machine that stands in for the public one, and an empty cache."""
    (tmp_path / "KDDTrain+.txt").write_bytes(TEXT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    files = {"train": ("KDDTrain+.txt", hashlib.sha256(TEXT).hexdigest())}
    url = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setitem(DATASETS, "nsl-kdd", replace(DATASETS["nsl-kdd"], url=url, files=files))
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("JAXIDS_DATA", raising=False)
    yield tmp_path / "KDDTrain+.txt"
    server.shutdown()
    server.server_close()


def test_a_download_shows_its_credit_and_is_kept(mirror, capsys):
    assert len(read("nsl-kdd")) == 30
    shown = capsys.readouterr()
    assert "Tavallaee" in shown.err and not shown.out
    mirror.unlink()
    assert len(read("nsl-kdd")) == 30


def test_a_download_with_other_bytes_is_not_kept(mirror):
    mirror.write_bytes(TEXT + b"\n")
    with pytest.raises(InputError, match="checksum is wrong"):
        read("nsl-kdd")
    assert not list((mirror.parent / "cache").rglob("*.txt"))


def test_a_failed_download_says_which_file_goes_where(mirror, monkeypatch):
    mirror.rename(mirror.with_name("elsewhere"))
    with pytest.raises(InputError, match=r"KDDTrain\+.txt.*put it in .*JAXIDS_DATA/nsl-kdd"):
        read("nsl-kdd")
    (mirror.parent / "nsl-kdd").mkdir()
    (mirror.parent / "nsl-kdd" / mirror.name).write_bytes(TEXT)
    monkeypatch.setenv("JAXIDS_DATA", str(mirror.parent))
    assert len(read("nsl-kdd")) == 30


def test_a_published_set_is_found_where_its_archive_put_it(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXIDS_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"NF-ToN-IoT-v2\.csv\. Get it from https://staff\.itee"):
        read("nf-ton-iot-v2")
    (tmp_path / "archive/data").mkdir(parents=True)
    (tmp_path / "archive/data/NF-TON-IOT-v2.csv.gz").write_bytes(gzip.compress(TEXT))
    assert len(read("nf-ton-iot-v2")) == 30
    assert official_test("nf-ton-iot-v2") is None

    (tmp_path / "nf-ton-iot-v2").mkdir()  # a folder of the user's own hides the name
    simulate(20).to_csv(tmp_path / "nf-ton-iot-v2/mine.csv", index=False)
    assert len(read("nf-ton-iot-v2")) == 20
    monkeypatch.delenv("JAXIDS_DATA")
    with pytest.raises(InputError, match=r"JAXIDS_DATA, which is not set\. Get train_test_network"):
        read("ton-iot")


def test_the_files_of_a_set_come_whole_and_from_one_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXIDS_DATA", str(tmp_path))
    morning, afternoon = DATASETS["cic-ids2017"].files["thursday"]

    def put(folder, *files):
        (tmp_path / folder).mkdir(exist_ok=True)
        for file in files:
            (tmp_path / folder / file).write_bytes(TEXT)

    put("short", morning)
    put("long", afternoon)
    with pytest.raises(InputError, match="needs Thursday-WorkingHours-Morning-WebAttacks"):
        read("cic-ids2017:thursday")
    put("long", morning)
    put(".Trash", morning, afternoon)
    assert len(read("cic-ids2017:thursday")) == 60
    put("short", afternoon)
    with pytest.raises(InputError, match=r"in 2 places, which may differ: .*long and .*short"):
        read("cic-ids2017:thursday")
    put("cic-ids2017", morning, afternoon)
    assert len(read("cic-ids2017:thursday")) == 60


def test_names():
    assert official_test("nsl-kdd") == "nsl-kdd:test"
    assert official_test("nsl-kdd:test") is None
    with pytest.raises(InputError, match="choose from: train, test"):
        read("nsl-kdd:tset")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("nsl-kdd", [45927, 11656, 995, 52, 67343]),
        ("nsl-kdd:test", [7458, 2421, 2754, 200, 9711]),
    ],
)
def test_nsl_kdd_has_its_published_categories(name, counts, real_data):
    families = read(name).families.value_counts()
    assert families[["DoS", "Probe", "R2L", "U2R", "normal"]].tolist() == counts


def test_unsw_nb15_leaves_out_what_leaks(real_data):
    flows = read("unsw-nb15:test")
    assert (len(flows), flows.attack.sum(), len(flows.families.categories)) == (82332, 45332, 10)
    assert set(flows.context) == {"id", "stcpb", "dtcpb", "attack_cat", "label"}


def test_cic_siblings_are_one_family(real_data):
    families = read(real_data / "cicids2017-improved").families.value_counts()
    siblings = ["DoS", "Patator", "Portscan", "Web Attack"]
    assert families[siblings].tolist() == [15599, 6933, 10000, 104]
