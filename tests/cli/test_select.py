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


def test_an_optimizer_selects_under_its_own_name_and_settings(cli, table):
    settings = "--set", "wolves=5", "--set", "evaluations=52", "--keep", 1
    found = cli("select", table, "--method", "grey-wolf", *settings, "--json").json
    assert (found["features"], found["evaluations"]) == (["rate"], 50)


def test_nsga2_gives_the_front_of_error_against_columns(cli, table):
    command = "select", table, "--method", "nsga2", "--families", "--set", "evaluations=120"
    found = cli(*command, "--json").json
    one, two, *_ = front = found["front"]
    assert (one["features"], two["features"]) == (["rate"], ["rate", "size"])
    assert (np.diff([point["error"] for point in front]) < 0).all()
    assert found["fitness"] == pytest.approx(0.99 * two["error"] + 0.01 * 2 / 5)
    assert "kept   2" in cli(*command).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "woa"], "choose from: ifmi"),
        (["--set", "whales=3"], "choose from: keep"),
        (["--set", "keep=0"], "keep cannot be 0"),
        (["--method", "genetic", "--set", "population=1"], "population cannot be 1"),
        (["--method", "nsga2", "--set", 'objectives=["error"]'], "two or more"),
        (["--method", "wrapper"], "needs the setting 'optimizer'"),
        (["--method", "woa-sa", "--set", "neighbours.kay=3"], "kay"),
    ],
)
def test_mistakes_are_named(cli, table, options, message):
    outcome = cli("select", table, *options)
    assert outcome.status == 1
    assert message in outcome.err
