import pytest

from jaxids.errors import InputError
from jaxids.optimizers import OPTIMIZERS
from jaxids.studies import load_study
from jaxids.studies.methods.budgets import budget_of, has_budget
from jaxids.studies.plan import shipped_studies


def recipes(study):
    return {method.name: method.recipe for method in study.methods}


def test_a_grid_gives_every_combination_the_same_budget(table):
    grid = {
        "optimizer": ["whale", {"name": "bee_colony", "sources": 5}],
        "model": {"hidden": [3, 4]},
    }
    found = recipes(
        load_study(table(methods=[{"config": "rnn-gd", "grid": grid}], evaluations=900))
    )
    assert list(found) == [
        "rnn-gd, whale, hidden 3",
        "rnn-gd, whale, hidden 4",
        "rnn-gd, bee_colony sources 5, hidden 3",
        "rnn-gd, bee_colony sources 5, hidden 4",
    ]
    last = found["rnn-gd, bee_colony sources 5, hidden 4"]
    assert (last.optimizer["sources"], last.model["hidden"]) == (5, 4)
    assert {config.training.evaluations for config in found.values()} == {900}


def test_names_show_only_what_differs_and_a_label_replaces_one(table):
    rates = [{"name": "gradient", "rule": "adam", "rate": rate} for rate in (0.1, 0.2)]
    tuners = [{"optimizer": {"name": "whale"}}, {"optimizer": "gradient", "label": "then Adam"}]
    methods = [
        {"config": "rnn-gd", "name": "a", "grid": {"optimizer": rates}},
        {"config": "rnn-gd", "name": "b", "grid": {"finetune": tuners}},
        {"baseline": "svm", "grid": {"C": [{"label": "soft", "value": 0.1}, 10]}},
    ]
    found = recipes(load_study(table(methods=methods, evaluations=9_000)))
    assert list(found) == [
        *("a, gradient rate 0.1", "a, gradient rate 0.2"),
        *("b, whale", "b, then Adam"),
        *("svm, soft", "svm, C 10"),
    ]
    assert found["b, then Adam"].finetune.optimizer["name"] == "gradient"
    assert found["svm, soft"].scorer["settings"] == {"C": 0.1}


def rates_of(rule):
    rates = [{"name": "gradient", "rule": rule, "rate": rate} for rate in (0.1, 0.2)]
    return {"config": "rnn-gd", "grid": {"optimizer": rates}}


def test_a_method_may_be_named_with_every_setting(table):
    full, short = "rnn-gd, gradient rule adam rate 0.2", "rnn-gd, gradient rate 0.2"
    dropping = {"config": "rnn-gd", "name": "b", "grid": {"data.drop": [[], ["ttl"]]}}
    question = load_study(
        table(
            methods=[rates_of("adam"), dropping],
            reference=full,
            plot=[full, "b, drop ['ttl']", "b, drop none"],
            claims={full: {"f1": 0.9}},
        )
    ).question
    assert (question.reference, question.claims) == (short, {short: {"f1": 0.9}})
    assert question.plotted == [short, "b, drop ttl", "b, drop none"]


def test_names_that_would_be_alike_are_given_in_full(table):
    assert list(recipes(load_study(table(methods=[rates_of("adam"), rates_of("sgd")])))) == [
        f"rnn-gd, gradient rule {rule} rate {rate}"
        for rule in ("adam", "sgd")
        for rate in (0.1, 0.2)
    ]


def test_baselines_learn_the_classes_that_the_reference_learns(table):
    def classes(**changes):
        study = load_study(table(baselines=["svm"], **changes))
        return [config.classes for config in recipes(study).values()], study.question.metric

    both = [{"config": "rnn-gd", "grid": {"classes": ["binary", "families"]}}]
    assert classes(methods=both) == (["binary", "families", "binary"], "f1")
    assert classes(methods=both, reference="rnn-gd, classes families")[0][2] == "families"
    assert classes(classes="families") == (["families"] * 2, "macro_f1")
    assert classes(metric="class_mcc") == (["families"] * 2, "class_mcc")
    # The default detector names families unasked, which must not change a two-class study.
    assert classes(methods=[{"config": "default"}]) == (["families", "binary"], "f1")
    asked = [{"config": "default", "set": {"classes": "families"}}]
    assert classes(methods=asked) == (["families"] * 2, "f1")


def test_a_budget_covers_every_stage_and_replaces_epochs(table):
    tuned = {"config": "rnn-abc", "name": "tuned", "set": {"finetune": {"optimizer": "gradient"}}}
    methods = [{"config": "icso-rnn"}, tuned, {"config": "rnn-gd-paper"}]
    found = recipes(load_study(table(methods=methods, evaluations=50_000, baselines=["adam"])))
    assert [budget_of(config) for config in found.values()] == [50_000] * 4
    assert found["icso-rnn"].training.evaluations < 50_000
    assert found["rnn-gd-paper"].training.epochs is None
    adam = found["adam"]
    assert (adam.model, adam.optimizer["rule"]) == (found["icso-rnn"].model, "adam")
    assert adam.structure is None


def test_a_method_may_keep_or_set_its_own_budget(table):
    methods = [
        {"config": "rnn-abc-paper", "evaluations": "own"},
        {"config": "rnn-gd", "grid": {"training": {"evaluations": [100, 200]}}},
    ]
    found = recipes(load_study(table(methods=methods)))
    assert [config.training.evaluations for config in found.values()] == [2_010, 100, 200]


def test_paths_start_from_the_file(home, tmp_path, monkeypatch):
    (home / "relative.toml").write_text(
        "[[data]]\nsource = 'train.csv'\n"
        "[[methods]]\nconfig = 'linear.toml'\nset.model = 'own.py:broken'\n"
    )
    monkeypatch.chdir(tmp_path)
    study = load_study(home / "relative.toml")
    assert study.data[0].source == [str(home / "train.csv")]
    assert study.methods[0].recipe.model["name"] == f"{home / 'own.py'}:broken"


def test_other_data_keeps_the_protocol_where_it_can(table, home):
    folds = table(data=[{"source": "simulated", "protocol": "k-fold", "folds": 3}])
    other = [str(home / "test.csv")]
    (source,) = load_study(folds, other).data
    assert (source.name, source.protocol, source.folds) == ("test.csv", "k-fold", 3)
    assert load_study(table(), other).data[0].protocol == "holdout"
    assert load_study("icso-rnn", ["unsw-nb15"]).data[0].test == "unsw-nb15:test"


def test_claims_stand_only_beside_the_studys_own_dataset(table, home):
    own_flows = [str(home / "test.csv")]
    assert load_study("icso-rnn").question.claims
    assert load_study("icso-rnn", ["unsw-nb15"]).question.claims  # the paper's official pair
    for other in (own_flows, ["nsl-kdd"], ["unsw-nb15", *own_flows]):
        assert not load_study("icso-rnn", other).question.claims
    claims = {"linear": {"f1": 0.9}}
    assert not load_study(table(claims=claims), own_flows).question.claims
    assert load_study(table(claims=claims, data=[]), own_flows).question.claims == claims


@pytest.mark.parametrize("name", ["rnn-abc", "icso-rnn", "woa-sa"])
def test_a_papers_study_has_its_claims(name, tmp_path, monkeypatch):
    (tmp_path / "cicids2017-improved").mkdir()
    monkeypatch.setenv("JAXIDS_DATA", str(tmp_path))
    assert load_study(name).question.claims


@pytest.mark.parametrize("name", shipped_studies())
def test_the_shipped_studies_have_enough_seeds(name):
    from jaxids.studies.statistics import fewest_seeds

    study, quick = (load_study(name, ["simulated"], quick=quick) for quick in (False, True))
    assert study.seeds == (7 if name == "many-classes" else 10)
    assert study.seeds >= fewest_seeds(study.comparisons, study.question.level)
    assert list(recipes(quick)) == list(recipes(study))
    for config in filter(has_budget, recipes(quick).values()):
        assert config.training.epochs or budget_of(config) <= 3_000


def test_the_study_of_swarms_has_every_optimizer_at_equal_evaluations():
    trainers, selectors = [], []
    for method in load_study("swarms", ["simulated"]).methods:
        config = method.recipe
        if config.optimizer:
            trainers.append((config.optimizer["name"], budget_of(config)))
        elif config.select and "optimizer" in config.select:
            selectors.append((config.select["optimizer"]["name"], config.select["evaluations"]))
        elif config.select and "evaluations" in config.select:
            selectors.append((config.select["name"], config.select["evaluations"]))
    names = OPTIMIZERS.keys() - {"evosax"}
    assert set(trainers) == {(name, trainers[0][1]) for name in names}
    assert set(selectors) == {(name, selectors[0][1]) for name in names - {"gradient"} | {"nsga2"}}


def test_the_selectors_of_that_study_are_alike_but_for_their_search():
    study = load_study("swarms", ["simulated"])
    specs = {method.name: method.recipe.select or {} for method in study.methods}
    random_search = specs[study.question.within("Selectors").reference]
    assert random_search["optimizer"]["wolves"] == random_search["evaluations"]
    for spec in specs.values():
        if "evaluations" in spec:
            assert all(spec[key] == random_search[key] for key in ("keep", "neighbours"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 3}, "unknown setting 'seed'; choose from: methods, data"),
        ({"seeds": 0}, "seeds cannot be 0"),
        ({"evaluations": -1}, "evaluations cannot be -1"),
        ({"metric": "speed"}, "unknown metric 'speed'; choose from: macro_f1"),
        ({"baselines": ["knn"]}, "unknown baseline 'knn'.*adam"),
        ({"reference": "x"}, "unknown reference 'x'; choose from: linear"),
        ({"claims": {"linear": {"accuracy": 95.6}}}, "must be from 0 to 1"),
        ({"data": []}, "names no data"),
        ({"data": [{"source": "nowhere.csv"}]}, "nowhere.csv is missing"),
        ({"data": [{"source": "simulated", "protocol": "official"}]}, "no official test file"),
        ({"data": [{"source": "simulated", "protocol": "time"}]}, "data.time"),
        ({"data": [{"source": "simulated"}] * 2}, "2 datasets are called 'simulated'"),
        ({"methods": [{"config": "rnn-gd"}] * 2}, "2 methods are called 'rnn-gd'"),
        ({"methods": [{"name": "x"}]}, "either config or baseline"),
        ({"methods": [{"config": "rnn-gd", "grid": {"model": "dnn"}}]}, "must be a list"),
        (
            {"methods": [{"config": "rnn-gd", "grid": {"model": ["x"]}}]},
            "'rnn-gd, x': unknown model",
        ),
        ({"methods": [{"baseline": "svm", "set": {"c": 1}}]}, "unknown SVC setting 'c'"),
        ({"baselines": ["subprocess:Popen"]}, "was not imported"),
        ({"baselines": ["sklearn.nowhere:Thing"]}, "cannot import"),
        ({"baselines": ["sklearn.ensemble:VotingClassifier"]}, "cannot be made without arguments"),
        ({"methods": [{"config": "rnn-gd", "set": {"select": "os:getcwd"}}]}, "was not"),
        (
            {"methods": [{"config": "rnn-gd", "set": {"classes": "binary"}}], "metric": "macro_f1"},
            "macro_f1 needs classes",
        ),
        ({"data": [{"source": "simulated", "columns": "shared"}]}, "data.test has too"),
        (
            {"data": [{"source": "simulated", "protocol": "k-fold"}], "seeds": 30_000},
            "150,000 runs",
        ),
        ({"evaluations": 10**9, "seeds": 10_000}, "at most 1,000,000,000,000 are supported"),
        (
            {"methods": [{"baseline": "random-forest", "set": {"n_estimators": 10**9}}]},
            "the most is",
        ),
        (
            {"data": [{"source": "simulated", "train_on": "normal"}]},
            "'linear' needs attacks: it learns to tell labelled attacks",
        ),
        (
            {"methods": [{"baseline": "one-class-svm", "set": {"select": "cfs"}}]},
            "normal rows alone: the selector cfs",
        ),
        ({"methods": [{"config": "icso-rnn"}]}, "31 evaluations are too few"),
    ],
)
def test_a_mistake_is_named_before_any_run(table, changes, message):
    with pytest.raises(InputError, match=message):
        load_study(table(**changes))
