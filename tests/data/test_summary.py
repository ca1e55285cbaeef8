import numpy as np

from jaxids.data import read, simulate
from jaxids.data.summary import GIVEAWAY, describe_columns, summarise

FRAME = simulate(2000, seed=4)


def test_the_simulator_repeats_and_no_column_of_it_gives_the_label_away():
    assert simulate(2000, seed=4).equals(FRAME) and not simulate(2000, seed=5).equals(FRAME)
    summary = summarise(read(FRAME))
    assert summary["labels"] == FRAME["label"].value_counts().to_dict()
    assert len(summary["labels"]) == 6
    assert max(summary["shortcuts"].values()) < GIVEAWAY


def test_planted_shortcuts_are_found_and_noise_is_not():
    noise = np.random.default_rng(0).random(2000)
    code = FRAME["label"].astype("category").cat.codes  # normal is in the middle of these
    frame = FRAME.assign(
        code=code.mask(noise < 0.01, 9), blurred=noise - (FRAME["label"] != "normal"), noise=noise
    )
    shortcuts = summarise(read(frame))["shortcuts"]
    assert {name for name, score in shortcuts.items() if score > GIVEAWAY} == {"code", "blurred"}
    assert "noise" not in shortcuts


def test_unlabelled_flows_with_duplicates():
    summary = summarise(read(FRAME.iloc[[0, 1, 1, 1]].drop(columns="label").assign(ttl=np.inf)))
    assert (summary["attacks"], summary["duplicates"]) == (None, 2)
    assert summary["not_finite"] == {"ttl": 4}


def test_a_few_lines_say_what_was_decided():
    is_attack = FRAME["label"] != "normal"
    flows = read(FRAME.assign(q=is_attack, hops=FRAME["ttl"] + 200 * is_attack))
    assert describe_columns(flows) == [
        "Label: column 'label'.",
        "Left out: 'time' (time); 'src_ip', 'dest_ip' (address); 'src_port' (identifier); "
        "'q' (copy of the label).",
        "Column 'hops' alone nearly gives the label away (100.0% balanced accuracy).",
    ]
