import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 5))).add_prefix("noise")
    frame = frame.rename(columns={"noise1": "rate", "noise3": "size"})
    frame["label"] = np.select([frame.rate < 0, frame["size"] < 0], ["normal", "scan"], "flood")
    path = tmp_path_factory.mktemp("select") / "flows.csv"
    frame.to_csv(path, index=False)
    return path


def test_a_filter_answers_with_names_scores_and_the_fitness_beside_random_subsets(cli, table):
    found = cli("select", table, "--method", "information-gain", "--keep", 1, "--json").json
    assert found["features"] == ["rate"]
    assert found["scores"]["rate"] == pytest.approx(np.log(2), abs=0.02)
    assert found["fitness"] < 0.03 < found["fitness_all"] < max(found["fitness_random"])


def test_families_need_the_column_that_tells_attacks_apart(cli, table):
    found = cli("select", table, "--method", "cfs", "--families", "--json").json
    assert found["features"] == ["rate", "size"]


def test_a_search_shows_its_convergence_curve(cli, table):
    command = "select", table, "--method", "woa-sa", "--set", "iterations=5"
    found = cli(*command, "--json").json
    spent, best = np.transpose(found["history"])
    assert found["features"] == ["rate"]
    assert spent.tolist() == [10, 30, 50, 70, 90, 110]
    assert (np.diff(best) <= 0).all() and best[-1] == pytest.approx(found["fitness"])
    assert ["110", f"{best[-1]:.5f}"] in [line.split() for line in cli(*command).out.splitlines()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "woa"], "choose from: ifmi"),
        (["--set", "whales=3"], "choose from: keep"),
        (["--set", "keep=0"], "keep cannot be 0"),
        (["--method", "wrapper"], "needs the setting 'optimizer'"),
        (["--method", "woa-sa", "--set", "neighbours.kay=3"], "kay"),
    ],
)
def test_mistakes_are_named(cli, table, options, message):
    outcome = cli("select", table, *options)
    assert outcome.status == 1
    assert message in outcome.err
