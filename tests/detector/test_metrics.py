import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import jaxids
from jaxids.detector.metrics import (
    binary_metrics,
    class_metrics,
    of_counts,
    recall_at,
    unbeaten_answer,
)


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
        | {"pr_auc": metrics.average_precision_score(truth, score)}
        | {"mcc": metrics.matthews_corrcoef(truth, attack)}
        | {"balanced_accuracy": metrics.balanced_accuracy_score(truth, attack)}
    )
    rates, recalls, _ = metrics.roc_curve(truth, score, drop_intermediate=False)
    for far in (0.001, 0.01, 0.1, 0.5):
        assert recall_at(truth, score, far) == pytest.approx(recalls[rates <= far].max())


@pytest.mark.parametrize("wrong", [["normal", "scan", "flood"], ["normal", "unknown"]])
def test_many_class_metrics_agree_with_scikit_learn(wrong):
    flows, rng = jaxids.read(jaxids.simulate(400, 0)), np.random.default_rng(0)
    true = np.asarray(flows.families)
    is_right = (rng.random(400) < 0.7) & (true != "beacon")  # one class is never named
    named = np.where(is_right, true, rng.choice(wrong, 400))
    found = class_metrics(flows, pd.Categorical(named))

    over = {"labels": list(found["classes"]), "zero_division": 0}
    assert sorted(over["labels"]) == sorted(set(true))
    expected = {
        "macro_f1": metrics.f1_score(true, named, average="macro", **over),
        "macro_precision": metrics.precision_score(true, named, average="macro", **over),
        "macro_recall": metrics.recall_score(true, named, average="macro", **over),
        "weighted_f1": metrics.f1_score(true, named, average="weighted", **over),
        "class_accuracy": metrics.accuracy_score(true, named),
        "class_mcc": metrics.matthews_corrcoef(true, named),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    each = pd.DataFrame(found["classes"]).loc[["precision", "recall", "f1", "rows"]]
    np.testing.assert_allclose(
        each, metrics.precision_recall_fscore_support(true, named, average=None, **over)
    )
    matrix = metrics.confusion_matrix(true, named, labels=list(found["confusion"]))
    np.testing.assert_array_equal(pd.DataFrame(found["confusion"]).T, matrix)


def test_a_high_f1_that_one_fixed_answer_also_has_is_seen_through():
    flags_nearly_all = of_counts(tp=8_900, fp=998, tn=2, fn=0)
    assert unbeaten_answer([flags_nearly_all]) == ("attack", "f1", pytest.approx(0.9468, abs=1e-4))
    assert unbeaten_answer([of_counts(tp=1, fp=0, tn=900, fn=99)], "far").name == "normal"
    assert unbeaten_answer([of_counts(tp=99_900, fp=1, tn=99, fn=0)]) is None
    assert unbeaten_answer([of_counts(tp=0, fp=1, tn=99, fn=0)]) is None


def test_normal_rows_alone_have_a_false_alarm_rate_but_no_recall():
    found = binary_metrics(np.zeros(4, bool), np.arange(4) > 2, np.arange(4.0))
    assert (found["far"], found["recall"], found["auc"]) == (0.25, None, None)
