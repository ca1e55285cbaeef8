import pandas as pd
import pytest

from jaxids.data import read
from jaxids.errors import InputError


def table(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"bytes": [7.5] * rows, **columns})


def names(classes):
    return [None if pd.isna(name) else name for name in classes]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([0, 1, 1.0], ["normal", "attack", "attack"]),
        ([False, True], ["normal", "attack"]),
        ([" BENIGN", "Normal.", "DoS ", "DoS", "dos"], ["normal", "normal", "DoS", "DoS", "DoS"]),
        (["Web Attack \ufffd XSS", "Web Attack – XSS"], ["Web Attack - XSS"] * 2),
        (["Web Attack ï¿½ XSS", "Web Attack \x96 XSS"], ["Web Attack - XSS"] * 2),
        (["normal", "Background", None, "abnormal"], ["normal", None, None, "abnormal"]),
        (["flow=From-Normal-V42", "flow=To-Microsoft"], ["normal", None]),
        (["flow=From-Botnet-V42-UDP", "DoS Hulk - Attempted"], ["Botnet", None]),
    ],
)
def test_evident_labels(written, expected):
    assert names(read(table(label=written)).labels) == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"label": ["red", "green"]},
        {"label": [-1, 1]},
        {"class": [0, 1, 2]},
        {"is_normal": [0, 1]},
        {"label": ["normal", "normal-dns", "dos"]},
    ],
)
def test_unclear_labels_are_asked_about(columns):
    with pytest.raises(InputError, match="--normal VALUE"):
        read(table(**columns))


def test_the_answer_is_remembered_for_test_files():
    flows = read(table(colour=["red", "green", "blue"]), label="Colour", normal="green,blue")
    assert names(flows.labels) == ["red", "normal", "normal"]
    assert list(flows.features) == ["bytes"]
    assert read(table(colour=["red"]), schema=flows.schema).attack.tolist() == [True]
    assert read(table(is_normal=[0, 1]), normal="1").attack.tolist() == [True, False]
    with pytest.raises(InputError, match="no row has the label 'gren'"):
        read(table(label=["red", "green"]), normal="gren")


def test_a_test_file_may_spell_normal_its_own_way():
    schema = read(table(label=["red", "green"]), normal="green").schema
    for written in (["Normal", "red"], [0, 1]):
        assert read(table(label=written), schema=schema).attack.tolist() == [False, True]


def test_files_may_name_their_label_columns_differently(saved):
    texts = ["bytes,label\n1,normal\n", "bytes,class\n2,dos\n", "bytes,ttl\n3,64\n"]
    flows = read([saved(text, f"{n}.csv") for n, text in enumerate(texts)])
    assert names(flows.labels) == ["normal", "dos", None]


def test_unclear_labels_do_not_stop_scoring():
    flows = read(table(label=["red", "green"]), schema=read(table(label=[0, 1])).schema)
    with pytest.raises(InputError, match=r"not clear.*'green', 'red'"):
        flows.labelled()


def test_other_label_columns_name_the_attack_and_are_no_features():
    flows = read(
        table(Label=["Anomaly", "Normal"], Cat=["Mirai", "Normal"], Sub_Cat=["Mirai-UDP", "Normal"])
    )
    assert list(flows.features) == ["bytes"]
    for each in (flows, read(flows.frame())):
        assert (each.labels[0], each.families[0]) == ("Mirai-UDP", "Mirai")


def test_no_label_is_not_an_attack():
    flows = read(table(Label=["No Label"] * 2))
    assert flows.labels is None
    assert names(read(flows, all_normal=True).labels) == ["normal"] * 2


def test_all_normal_is_refused_for_labelled_attacks():
    with pytest.raises(InputError, match="1 of the flows are labelled as attacks"):
        read(table(label=["normal", "dos"]), all_normal=True)
