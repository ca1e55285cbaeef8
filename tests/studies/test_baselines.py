import numpy as np
import pytest
from msgspec.structs import replace
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

import jaxids
from jaxids.data.encoder import Encoder
from jaxids.studies.baselines import BASELINES, baseline, run_baseline
from jaxids.studies.outcome import FALSE_ALARM_RATES, RECALLS, curves
from jaxids.studies.protocols import sample


@pytest.fixture(scope="module")
def train():
    return jaxids.read(jaxids.simulate(1_500, 0))


@pytest.fixture(scope="module")
def test():
    return jaxids.read(jaxids.simulate(3_000, 1))


def test_metrics_agree_with_scikit_learn(train, test):
    outcome = run_baseline(baseline("random-forest", {"n_estimators": 7}), train, test, 3)
    train = train.take(sample(train, None, 3))
    encoder = Encoder.fit(train, "one-hot", "log-standard")
    forest = RandomForestClassifier(7, random_state=3).fit(encoder.transform(train), train.attack)
    x, truth = encoder.transform(test), test.attack
    verdict, chance = forest.predict(x), forest.predict_proba(x)[:, 1]
    expected = {
        "accuracy": metrics.accuracy_score(truth, verdict),
        "precision": metrics.precision_score(truth, verdict),
        "recall": metrics.recall_score(truth, verdict),
        "specificity": metrics.recall_score(truth, verdict, pos_label=0),
        "f1": metrics.f1_score(truth, verdict),
        "auc": metrics.roc_auc_score(truth, chance),
        "test_mse": metrics.mean_squared_error(truth, chance),
    }
    assert {key: outcome.value(key) for key in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_learns_and_keeps_a_false_alarm_rate(name, train, test):
    pytest.importorskip(BASELINES[name].path.partition(":")[0])
    few = {"max_iter": 10} if name == "boosted-trees" else {}
    few |= {"n_estimators": 10} if name in ("random-forest", "lightgbm") else {}
    outcome = run_baseline(replace(baseline(name, few | {"rows": 1_000}), far=0.05), train, test, 0)
    assert outcome.rows == 1_000
    assert outcome.metrics["auc"] > 0.85
    assert outcome.metrics["far"] < 0.08 < outcome.metrics["recall"]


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
