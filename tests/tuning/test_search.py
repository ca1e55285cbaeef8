"""Trials are of a small tree, which compiles nothing."""

import dataclasses
import json
import shlex
import signal
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.json import encode

import jaxids
from jaxids import InputError
from jaxids.config.loading import load_config, shipped
from jaxids.detector import holdout
from jaxids.scorers.estimator import Estimator
from jaxids.selection import Selection
from jaxids.tuning import search, validation
from jaxids.tuning.trials import Trials
from jaxids.workers import Workers

TREE = """
[scorer]
name = "classifier"
estimator = "sklearn.tree:DecisionTreeClassifier"
settings = { max_depth = 1 }
"""
DEPTH, LEAF = "scorer.settings.max_depth", "scorer.settings.min_samples_leaf"
SPACE = {DEPTH: "whole:1..6", LEAF: [1, 5, 25]}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    jaxids.simulate(400).to_csv(folder / "simulated.csv", index=False)
    (folder / "tree.toml").write_text(TREE)
    return folder / "simulated.csv", folder / "tree.toml"


@pytest.fixture(scope="module")
def tune(files):
    flows = jaxids.read(files[0])

    def run(space=SPACE, **options):
        return jaxids.tune(flows, files[1], space, **{"trials": 9, "workers": 1} | options)

    return run


@pytest.fixture(scope="module")
def tuned(tune):
    return tune()


@pytest.fixture
def command(cli, files, tmp_path):
    def run(*more):
        space = "--space", f"{DEPTH}=whole:1..6", "--space", f"{LEAF}=1,5,25"
        common = "--trials", 3, "--workers", 1, "--out", tmp_path / "tuned.toml"
        return cli("tune", files[0], "--config", files[1], *space, *common, *more)

    return run


def test_the_untuned_config_is_first_and_no_trial_is_repeated(tuned):
    assert tuned.trials[0] == tuned.untuned
    assert tuned.untuned.settings == {DEPTH: 1, LEAF: "none"}
    assert len(tuned.frame().drop_duplicates([DEPTH, LEAF])) == len(tuned.trials) == 9
    assert tuned.best.value == max(trial.value for trial in tuned.trials) > tuned.untuned.value


def test_the_saved_config_scores_what_its_trial_did(tuned, files, tmp_path):
    tuned.save(tmp_path / "best.toml")
    config = load_config(tmp_path / "best.toml")
    training, held = holdout.hold_out(jaxids.read(files[0]), config, 0)
    assert jaxids.train(training, config).evaluate(held)["f1"] == tuned.best.value
    with pytest.raises(InputError, match="already exists"):
        tuned.save(tmp_path / "best.toml")


def test_workers_that_finish_in_any_order_give_the_same_trials(tune, tuned):
    class Backwards(Workers):
        def results(self):
            return reversed(list(super().results()))

    with ThreadPoolExecutor(1) as pool, Backwards(cluster=pool) as workers:
        assert tune(workers=workers).trials == tuned.trials


def test_the_default_search_asks_for_whole_generations_which_grow_with_the_trials(
    tune, monkeypatch
):
    monkeypatch.setattr(validation.Validation, "measure", lambda *_: {"f1": 0.5})
    asked, score = [], Trials.score
    monkeypatch.setattr(Trials, "score", lambda *call: asked.append(len(call[1])) or score(*call))
    space = {LEAF: "real:0.01..0.4", "scorer.settings.ccp_alpha": "real:0..1"}
    longer = tune(space, trials=90).trials
    assert len(longer) == 90 and asked == [6] * 12 + [24]
    assert tune(space, trials=15).trials == longer[:15]
    assert [search.default_search(count).population for count in (239, 240)] == [24, 96]


def test_an_interrupted_search_resumes_to_the_same_end(tune, tuned, tmp_path):
    def interrupt(number, _):
        if number == 7:
            signal.raise_signal(signal.SIGINT)

    stopped = tune(checkpoints=tmp_path, watch=interrupt)
    assert stopped.interrupted and stopped.trials == tuned.trials[:7]
    min(tmp_path.iterdir()).write_text('{"f1": 0.')  # as a damaged disk might leave it
    again = []
    resumed = tune(checkpoints=tmp_path, watch=lambda number, _: again.append(number))
    assert resumed.trials == tuned.trials and resumed.resumed == 6 and len(again) == 3
    assert tune(checkpoints=tmp_path, trials=1, seed=1).resumed == 0


def test_a_small_space_is_covered_and_failed_trials_are_passed_over(tune):
    tuned = tune({DEPTH: [-1, 1, 3], LEAF: [1]}, metric="fnr")
    failed = [trial for trial in tuned.trials if trial.value is None]
    assert len(tuned.trials) == 4 and len(failed) == 1 and "max_depth" in failed[0].error
    assert tuned.best.value == tuned.frame()["value"].min()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"metric": "f2"}, "unknown metric 'f2'; choose from: macro_f1"),
        ({"metric": "macro_f1"}, "no macro_f1 on these rows; choose from: accuracy"),
        ({"optimizer": "gradient"}, "has no gradient"),
        ({"optimizer": {"size": 4}}, "setting 'size'; choose from"),
        ({"trials": 0}, "trials cannot be 0"),
        ({"validation": 20}, "validation cannot be 20"),
        ({"space": None}, "has no default space"),
    ],
)
def test_mistakes_are_refused_before_any_trial(tune, options, message):
    with pytest.raises(InputError, match=message):
        tune(**options, watch=lambda *_: pytest.fail("a trial ran"))


def test_it_is_an_error_if_every_trial_fails(tune):
    with pytest.raises(InputError, match=r"every trial failed.*max_depth"):
        tune({LEAF: [1, 2]}, settings={DEPTH: -1}, trials=2)


def test_the_command_spares_the_rows_that_train_tests_on(command, files, monkeypatch):
    seen, measure = [], validation.Validation.measure
    monkeypatch.setattr(
        validation.Validation, "measure", lambda *call: seen.append(call[0]) or measure(*call)
    )
    result = command("--json", "--seed", 3).json
    training, test = holdout.hold_out(jaxids.read(files[0]), load_config(files[1]), 3)
    assert result["training_rows"] + result["validation_rows"] == len(training)
    parts = [set(part.fingerprints) for part in (seen[0].training, seen[0].held, test)]
    assert len(set.union(*parts)) == sum(map(len, parts))


@pytest.mark.parametrize("more, tested", [((), []), (("--all-rows",), ["--test", "FILE"])])
def test_the_command_says_how_to_test_on_rows_that_no_trial_saw(
    command, files, tmp_path, monkeypatch, more, tested
):
    assert "jaxids train" not in command("--trials", 1).out  # which refuses a scikit-learn model
    monkeypatch.setattr(Estimator, "can_be_saved", True)
    printed = command("--trials", 1, "--seed", 3, "--overwrite", *more).out.splitlines()[-1]
    config = "--config", str(tmp_path / "tuned.toml")
    expected = ["jaxids", "train", str(files[0]), *config, "--seed", "3", *tested, "--out", "DIR"]
    assert shlex.split(printed) == expected


def test_the_command_does_not_write_over_its_data(command, files):
    before = files[0].read_bytes()
    assert "takes a TOML file" in command("--out", files[0], "--overwrite").err
    assert files[0].read_bytes() == before


def test_a_named_dataset_is_tuned_on_its_whole_training_file_alone(
    cli, files, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAXIDS_DATA", str(tmp_path))
    (tmp_path / "KDDTrain+.txt").write_bytes(files[0].read_bytes())
    (tmp_path / "KDDTest+.txt").write_bytes(b"\0 refused if it is read")
    options = "--space", f"{LEAF}=1,2", "--trials", 1, "--workers", 1, "--json"
    result = cli(
        "tune", "nsl-kdd", "--config", files[1], *options, "--out", tmp_path / "t.toml"
    ).json
    assert result["training_rows"] + result["validation_rows"] == 400


def test_trials_share_a_selection_made_by_a_python_object(tune):
    calls = []

    def first_five(flows, targets, key, *callbacks):
        calls.append(len(flows))
        return Selection(list(flows.features)[:5], {})

    tuned = tune(settings={"select": first_five}, trials=3)
    assert calls == [tuned.training_rows] and all(trial.value for trial in tuned.trials)
    with pytest.raises(InputError, match="cannot hold <Python first_five"):
        tuned.toml()


def test_the_command_goes_on_but_replaces_only_its_own_file(command, tmp_path):
    out = tmp_path / "tuned.toml"
    assert "Tuned tree: validation F1" in command().out
    result = command("--trials", 4, "--json").json
    assert (result["resumed"], len(result["trials"])) == (3, 4)
    assert load_config(out).scorer["settings"]["max_depth"] == result["best"]["settings"][DEPTH]
    assert "already exists" in command("--metric", "auc").err
    out.write_text(out.read_text() + "# mine\n")
    assert "already exists" in command().err and out.read_text().endswith("# mine\n")
    assert json.loads(command("--overwrite", "--json").out)["resumed"] == 3


@pytest.mark.parametrize("name", shipped())
def test_a_written_config_is_the_same_config(name, tuned):
    config = load_config(name)
    text = dataclasses.replace(tuned, config=config).toml()
    names = {"name": name, "description": config.description}
    assert load_config(tomllib.loads(text), names) == load_config(json.loads(encode(config)))


def test_a_setting_of_none_is_written_where_its_default_is_something_else(tuned):
    forest = {"name": "classifier", "estimator": "sklearn.ensemble:RandomForestClassifier"}
    config = load_config({"scorer": forest | {"settings": {"max_features": None}}})
    text = dataclasses.replace(tuned, config=config).toml()
    assert load_config(tomllib.loads(text)).scorer["settings"] == {"max_features": None}
