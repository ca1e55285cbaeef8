"""What is kept of one run: enough to draw the report, and no row of the data."""

from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from jaxids.data import NORMAL, Flows
from jaxids.detector import metrics
from jaxids.detector.detector import Detector
from jaxids.selection import Selection

DEFAULT_FAR = 0.01  # for `recall_at_far`
# Curves are kept on fixed grids, so that those of many runs can be averaged.
FALSE_ALARM_RATES = np.geomspace(1e-4, 1, 161)
RECALLS = np.linspace(0, 1, 201)


class Curves(Struct, frozen=True):
    recall: list[float]  # at FALSE_ALARM_RATES
    precision: list[float]  # at RECALLS


class Chosen(Struct, frozen=True):
    """A selection and what it took, which is not charged to the models that share it."""

    selector: str
    selection: Selection
    seconds: float


class Outcome(Struct, frozen=True, kw_only=True):
    metrics: dict[str, Any]
    curves: Curves | None  # unless the test rows are of one class
    threshold: float
    rows: int  # trained on
    features: list[str]
    seconds: float
    device: str
    test_mse: float | None = None  # if the scores are probabilities
    loss: str | None = None  # what `train_loss` is
    train_loss: float | None = None
    evaluations: int | None = None
    batch: int | None = None  # rows in one evaluation
    convergence: list[tuple[int, float, float]] = []  # evaluations, seconds, loss
    is_convergence_on_all_rows: bool = False  # or else on each minibatch, and with compilation
    chosen: Chosen | None = None
    feature_scores: dict[str, float] = {}
    notes: list[str] = []

    @property
    def is_many_class(self) -> bool:
        return "confusion" in self.metrics

    def value(self, name: str) -> Any:
        """A metric of the test rows or a fact about the run, or None if this run lacks it."""
        if name == "classes":
            return "families" if self.is_many_class else "binary"
        if name == "train_mse":
            return self.train_loss if self.loss == "mse" else None
        return self.metrics[name] if name in self.metrics else getattr(self, name, None)


def assess(
    detector: Detector,
    test: Flows,
    at_far: float = DEFAULT_FAR,
    chosen: Chosen | None = None,
) -> Outcome:
    """Test a detector. The evaluations of the selection `chosen` are not charged to it."""
    test = detector.read(test).labelled()
    run, scorer, verdicts = detector.run, detector.scorer, detector.assess(test)
    figures = metrics.of_verdicts(
        test, verdicts, detector.seen, detector.config.classes == "families"
    )
    figures["recall_at_far"] = metrics.recall_at(test.attack, verdicts.score, at_far)
    selecting = chosen.selection.evaluations if chosen else 0
    batch = min(detector.config.training.batch or run.rows, run.rows)
    return Outcome(
        metrics=figures,
        curves=curves(test.attack, verdicts.score),
        test_mse=_squared_error(detector, test) if scorer.has_probability else None,
        threshold=detector.threshold,
        rows=run.rows,
        features=detector.features,
        seconds=run.seconds,
        device=run.device,
        loss=run.loss,
        train_loss=run.train_loss,
        evaluations=run.evaluations - selecting if scorer.has_budget else None,
        batch=batch if scorer.has_budget else None,
        convergence=[
            (spent - selecting, seconds, loss)
            for spent, seconds, loss in run.curve
            if loss is not None
        ],
        chosen=chosen,
        feature_scores=run.feature_scores,
        notes=run.notes,
    )


def mean_confusion(runs: list[Outcome]) -> pd.DataFrame:
    """[true class, class named]: mean counts. Two-class runs count only if there are no others."""
    matrices = [run.metrics["confusion"] for run in runs if run.is_many_class] or [
        {
            NORMAL: {NORMAL: m["tn"], "attack": m["fp"]},
            "attack": {NORMAL: m["fn"], "attack": m["tp"]},
        }
        for m in (run.metrics for run in runs)
    ]
    total = pd.concat(pd.DataFrame(matrix).T for matrix in matrices).groupby(level=0).sum()
    true = metrics.normal_first(total.index[total.sum(axis=1) > 0])
    return total.loc[true, [*true, *total.columns.difference(true)]] / len(matrices)


def curves(truth: np.ndarray, score: np.ndarray) -> Curves | None:
    """The best recall within each false-alarm rate, and the best precision from each recall on."""
    from sklearn.metrics import precision_recall_curve, roc_curve

    if truth.all() or not truth.any():
        return None
    rates, recalls, _ = roc_curve(truth, score, drop_intermediate=False)
    recall = recalls[np.searchsorted(rates, FALSE_ALARM_RATES, "right") - 1]
    # Recall falls along these arrays, and their last point stands for no threshold.
    precisions, recalls = (x[:-1] for x in precision_recall_curve(truth, score)[:2])
    last_with_recall = np.searchsorted(-recalls, -RECALLS, "right") - 1
    precision = np.maximum.accumulate(precisions)[last_with_recall]
    return Curves(recall.round(5).tolist(), precision.round(5).tolist())


def _squared_error(detector: Detector, test: Flows) -> float:
    errors = detector.probability(test).astype(np.float64) - test.attack
    return float(np.sort(errors**2).mean())  # sorted, so that it rounds alike in any order of rows
