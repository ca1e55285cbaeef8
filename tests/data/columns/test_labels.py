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


def test_of_two_columns_with_one_name_the_first_counts(saved):
    assert names(read(saved("bytes,label,label\n1,normal,0\n2,dos,0\n")).labels)[1] == "dos"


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


def test_an_inferred_label_is_remembered():
    schema = read(table(q=["normal", "scan", "flood"])).schema
    assert names(read(table(q=["scan", "odd", "normal"]), schema=schema).labels)[1] == "odd"
    assert schema.label == "q"


def test_a_normal_ending_is_no_label():
    frame = table(end_reason=["normal", "timeout", "reset"], flagged=[0, 0, 1])
    with pytest.raises(InputError, match="may be 'end_reason', 'flagged'"):
        read(frame).labelled()
    assert "end_reason" in read(frame, all_normal=True).features
    assert read(frame, label="flagged").attack.tolist() == [False, False, True]


def test_labels_that_disagree_are_asked_about():
    frame = table(a_label=["Normal", "Normal", "scan"], b_label=["Normal", "mitm", "scan"])
    with pytest.raises(InputError, match=r"'._label', '._label' could each be the label"):
        read(frame).labelled()
    with pytest.raises(InputError, match="labelled as attacks"):
        read(frame, all_normal=True)
    assert read(frame, label="b_label").attack.sum() == 2
    assert read(frame.assign(b_label=[0, 0, 1])).schema.label == "a_label"


def test_columns_that_hint_at_a_label_are_named():
    with pytest.raises(InputError, match="may be 'attack_t', 'attack_a'"):
        read(table(attack_t=["none", "udp_f"], attack_a=[0, 1])).labelled()


def test_the_only_other_label_column_names_the_attacks():
    assert names(read(table(Traffic=["normal", "DoS"], Target=[0, 1])).labels) == ["normal", "DoS"]


def test_a_prediction_is_no_rival_to_the_label():
    assert read(table(label=[0, 1], predicted_label=[1, 0])).attack.tolist() == [False, True]


def test_none_as_the_name_of_an_attack_is_normal():
    assert names(read(table(label_tactic=["none", "Discovery"])).labels) == ["normal", "Discovery"]


def test_a_copy_is_left_out_unless_it_is_asked_for():
    frame = table(label=[0, 1] * 20, tool=["-", "nmap", "-", "hydra"] * 10)
    assert read(frame).roles["tool"] == "copy"
    assert list(read(frame.assign(flag=frame["label"], proto=[6, 17] * 20)).features)[1:] == [
        "proto"
    ]
    assert "tool" in read(frame, keep="tool").features
