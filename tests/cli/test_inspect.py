import subprocess
import sys

from jaxids.data import simulate

FRAME = simulate(400, seed=0)


def test_json_gives_counts_roles_and_skipped_lines(cli, tmp_path):
    path = tmp_path / "flows.csv"
    path.write_text(FRAME.to_csv() + "1,2\n")
    found = cli("inspect", path, "--json").json
    assert (found["rows"], found["skipped"]) == (400, 1)
    assert found["attacks"] == (FRAME["label"] != "normal").sum()
    assert found["labels"] == FRAME["label"].value_counts().to_dict()
    assert found["features"] == list(FRAME.columns[4:-1])
    assert found["roles"][""] == "index"
    assert found["skipped_lines"][0]["lines"] == [402]


def test_a_giveaway_is_named_and_text_stays_text(cli, tmp_path):
    leak = "\u202e[red]x"
    FRAME.assign(**{leak: FRAME["ttl"] + 200 * (FRAME["label"] != "normal")}).to_csv(
        tmp_path / "flows.csv"
    )
    shown = cli("inspect", tmp_path / "flows.csv").out
    assert "Column '\\u202e[red]x' alone nearly gives the label away" in shown


def test_standard_input_is_read_without_jax():
    program = "import atexit, sys, jaxids.cli as c; "
    program += "atexit.register(lambda: print('jax' in sys.modules)); c.main()"
    shown = subprocess.run(
        [sys.executable, "-c", program, "inspect", "-"],
        input=FRAME.drop(columns="label").to_csv(),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert "Unlabelled" in shown and "400 flows with 15 features" in shown
    assert shown.endswith("False\n")
