import numpy as np
import pytest
from sklearn import metrics

from jaxids.detector.metrics import binary_metrics


@pytest.mark.parametrize("seed", range(5))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(300) < 0.3
    score = np.round(rng.normal(truth), 1)  # with ties
    attack = score > 0.5
    tn, fp, fn, tp = metrics.confusion_matrix(truth, attack).ravel()
    specificity = metrics.recall_score(~truth, ~attack)
    assert binary_metrics(truth, attack, score) == pytest.approx(
        {"tp": tp, "fp": fp, "tn": tn, "fn": fn}
        | {"specificity": specificity, "far": 1 - specificity}
        | {"recall": metrics.recall_score(truth, attack), "fnr": fn / truth.sum()}
        | {"accuracy": metrics.accuracy_score(truth, attack), "f1": metrics.f1_score(truth, attack)}
        | {"precision": metrics.precision_score(truth, attack)}
        | {"auc": metrics.roc_auc_score(truth, score)}
    )


def test_normal_rows_alone_have_a_false_alarm_rate_but_no_recall():
    found = binary_metrics(np.zeros(4, bool), np.arange(4) > 2, np.arange(4.0))
    assert (found["far"], found["recall"], found["auc"]) == (0.25, None, None)
