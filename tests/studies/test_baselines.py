import numpy as np
import pytest
from sklearn import metrics

import jaxids
from jaxids.errors import InputError
from jaxids.studies import load_study, run_study
from jaxids.studies.methods.baselines import BASELINES, baseline
from jaxids.studies.outcome import FALSE_ALARM_RATES, RECALLS, assess, curves
from jaxids.studies.protocols import for_these_rows

OF_NORMAL_ROWS = ["isolation-forest", "nearest-neighbours", "one-class-svm"]


@pytest.fixture(scope="module")
def train():
    return jaxids.read(jaxids.simulate(1_500, 0))


@pytest.fixture(scope="module")
def test():
    return jaxids.read(jaxids.simulate(3_000, 1))


def test_metrics_agree_with_scikit_learn(train, test):
    detector = jaxids.train(train, baseline("random-forest", {"n_estimators": 7}), 3)
    outcome, forest = assess(detector, test), detector.params.estimator
    x, truth = detector.encoder.transform(test), test.attack
    verdict, probability = forest.predict(x), forest.predict_proba(x)[:, 1]
    expected = {
        "accuracy": metrics.accuracy_score(truth, verdict),
        "precision": metrics.precision_score(truth, verdict),
        "recall": metrics.recall_score(truth, verdict),
        "specificity": metrics.recall_score(truth, verdict, pos_label=0),
        "f1": metrics.f1_score(truth, verdict),
        "auc": metrics.roc_auc_score(truth, probability),
        "test_mse": metrics.mean_squared_error(truth, probability),
    }
    assert {key: outcome.value(key) for key in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("classes", ["binary", "families"])
@pytest.mark.parametrize("name", [name for name in BASELINES if name not in OF_NORMAL_ROWS])
def test_each_baseline_learns_and_keeps_a_false_alarm_rate(name, classes, train, test):
    pytest.importorskip(BASELINES[name].estimator.partition(":")[0])
    few = {"max_iter": 10} if name == "boosted-trees" else {}
    few |= {"n_estimators": 10} if name in ("random-forest", "lightgbm") else {}
    config = baseline(name, few | {"rows": 1_000, "classes": classes})
    outcome = assess(jaxids.train(train, config, far=0.05), test)
    assert outcome.rows == 1_000
    assert outcome.metrics["auc"] > 0.85
    assert outcome.metrics["far"] < 0.08 < outcome.metrics["recall"]
    if classes == "families":
        assert outcome.metrics["macro_f1"] > 0.6


@pytest.mark.parametrize("name", [*OF_NORMAL_ROWS, "sklearn.neighbors:LocalOutlierFactor"])
def test_each_outlier_detector_learns_from_a_sample_of_normal_rows(name, train, test):
    few = {"n_estimators": 30} if name == "isolation-forest" else {}
    detector = jaxids.train(train, baseline(name, few | {"rows": 500}), far=0.05)
    outcome = assess(detector, test)
    assert (outcome.rows, detector.seen) == (500, ())
    assert outcome.metrics["auc"] > 0.75
    assert outcome.metrics["far"] < 0.08 < outcome.metrics["recall_unseen"]


def test_too_few_rows_for_the_neighbours_are_named_when_training(train):
    with pytest.raises(InputError, match="nearest-neighbours cannot learn from 3 normal rows"):
        jaxids.train(train, baseline("nearest-neighbours", {"rows": 3}))


def test_the_one_class_svm_keeps_the_order_of_flows_that_are_far_out(train, test):
    detector = jaxids.train(train, baseline("one-class-svm", {"rows": 300}))
    x = detector.encoder.transform(test)
    np.testing.assert_allclose(
        np.exp(-detector.score(test)), detector.params.score_samples(x), atol=1e-9
    )
    far_out = test.frame().iloc[[0, 0, 0]].assign(bytes_sent=[1e20, 1e25, 1e30])
    assert (np.diff(detector.score(far_out)) > 0).all()


def test_a_study_on_normal_rows_gives_no_method_an_attack(table, tmp_path):
    normal = jaxids.simulate(600, 2).query("label == 'normal'")
    normal.to_csv(tmp_path / "normal.csv", index=False)
    normal.drop(columns="label").to_csv(tmp_path / "quiet.csv", index=False)
    (pair,) = table()["data"]
    data = [pair, pair | {"source": str(tmp_path / "normal.csv")}]
    data.append(
        pair | {"source": str(tmp_path / "quiet.csv"), "all_normal": True, "label": "label"}
    )
    data = [entry | {"train_on": "normal", "rows": 300} for entry in data]
    methods = [{"baseline": "nearest-neighbours", "set": {"data": {"train_on": "all"}}}]
    results = run_study(load_study(table(data=data, methods=methods)), tmp_path / "out")
    assert "no attack is trained on" in results.data[0].protocol
    for record in results.records:
        figures = record.outcome.metrics
        assert (record.outcome.rows, figures["recall_seen"]) == (180, None)  # 120 set the threshold
        assert sum(figures[count] for count in ("tp", "fp", "tn", "fn")) == 600
        assert figures["auc"] > 0.8


def test_an_outlier_detector_is_no_classifier_of_families(train):
    classifier = jaxids.FlowClassifier(baseline("nearest-neighbours", {}))
    with pytest.raises(InputError, match="cannot tell 6 classes apart"):
        classifier.fit(train.frame()[list(train.features)], np.asarray(train.labels))


def test_a_class_with_a_weight_must_be_in_the_data_but_not_in_every_split(table, train, tmp_path):
    settings = {"classes": "families", "training.class_weight": {"Flood": 5}}
    study = load_study(table(methods=[{"baseline": "naive-bayes", "set": settings}]))
    with pytest.raises(InputError, match=r"'Flood'; choose from: .*flood"):
        run_study(study, tmp_path)
    config = baseline("naive-bayes", settings | {"training.class_weight": {"flood": 5, "scan": 2}})
    rows = train.take(train.families != "flood")
    detector = jaxids.train(rows, for_these_rows(config, rows), habits=False)
    assert detector.config.training.class_weight == {"scan": 2}


def test_a_family_with_a_weight_can_be_left_out_and_keeps_it_otherwise(table, tmp_path):
    data = [{"source": "simulated", "protocol": "leave-family-out", "rows": 300}]
    grid = {"training.class_weight": [{"label": "weighted", "flood": 1e6}, "none"]}
    method = {"baseline": "naive-bayes", "set": {"classes": "families"}, "grid": grid}
    results = run_study(load_study(table(seeds=1, data=data, methods=[method])), tmp_path)
    assert not results.failed
    errors = results.frame().groupby("fold")["test_mse"].nunique()
    assert errors.pop("flood") == 1 and set(errors) == {2}


def test_any_classifier_joins_by_import_path_behind_a_selector(table, tmp_path):
    settings = {"n_estimators": 5, "select": {"name": "information-gain", "keep": 4}}
    method = {"baseline": "sklearn.ensemble:ExtraTreesClassifier", "set": settings}
    study = load_study(table(methods=[method], baselines=["sklearn.linear_model:RidgeClassifier"]))
    trees, ridge, *_ = run_study(study, tmp_path).records
    assert (trees.method, ridge.method) == ("ExtraTreesClassifier", "RidgeClassifier")
    assert (len(trees.outcome.features), len(ridge.outcome.features)) == (4, 15)
    assert min(trees.outcome.metrics["auc"], ridge.outcome.metrics["auc"]) > 0.8
    assert (ridge.outcome.test_mse, ridge.outcome.train_loss) == (None, None)


@pytest.mark.parametrize("name", ["function", "Pretender", "Scaler"])
def test_what_is_no_classifier_is_refused_without_being_called(name, tmp_path, monkeypatch):
    (tmp_path / "not_classifiers.py").write_text(
        "from sklearn.base import BaseEstimator\n"
        "def function(*_): raise SystemError('called')\n"
        "class Pretender: __init__ = fit = predict = get_params = function\n"
        "class Scaler(BaseEstimator): __init__ = function\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="was not called: it is no scikit-learn classifier"):
        jaxids.train([], baseline(f"not_classifiers:{name}", {}))


def test_boosting_does_not_diverge_on_classes_of_a_few_rows():
    frame = jaxids.simulate(3_000, 0)
    frame.loc[:11, "label"] = [f"rare-{row // 2}" for row in range(12)]
    config = baseline("boosted-trees", {"max_iter": 10, "classes": "families"})
    detector = jaxids.train(frame, config)
    assert np.abs(detector.score(frame)).max() < 20


def test_a_class_that_the_sample_lacks_is_never_named(test):
    frame = jaxids.simulate(600, 0)
    frame.loc[frame.index[frame["label"] == "flood"][0], "label"] = "aaa-rare"
    detector = jaxids.train(frame, baseline("naive-bayes", {"rows": 200, "classes": "families"}))
    assert "aaa-rare" in detector.classes
    assert "aaa-rare" not in set(detector.assess(test).family)
    assert detector.evaluate(test)["classes"]["flood"]["recall"] > 0.7


def test_curves_equal_a_plain_search_over_thresholds():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.4
    score = (truth + random.normal(size=300)).round(1)  # with ties
    alerts = [score >= threshold for threshold in np.unique(score)]
    points = [(a[~truth].mean(), a[truth].mean(), truth[a].mean()) for a in alerts]
    found = curves(truth, score)
    best = [max([r for f, r, _ in points if f <= far], default=0) for far in FALSE_ALARM_RATES]
    assert found.recall == pytest.approx(best, abs=1e-5)
    best = [max(p for _, r, p in points if r >= recall) for recall in RECALLS]
    assert found.precision == pytest.approx(best, abs=1e-5)
    assert curves(np.zeros(3, bool), np.arange(3)) is None
