"""What is kept of one run: enough to draw the report, and no row of the data."""

from typing import Any

import numpy as np
from msgspec import Struct

from jaxids.data import Flows, read
from jaxids.detector.detector import Detector
from jaxids.selection import Selection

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
    loss: str | None = None  # its name
    train_loss: float | None = None
    evaluations: int | None = None
    batch: int | None = None  # rows in one evaluation
    convergence: list[tuple[int, float, float]] = []  # evaluations, seconds, loss
    chosen: Chosen | None = None
    feature_scores: dict[str, float] = {}
    notes: list[str] = []

    def value(self, metric: str) -> float | None:
        """A metric of the test rows, or a fact about the run, by name."""
        if metric == "train_mse":
            return self.train_loss if self.loss == "mse" else None
        return self.metrics[metric] if metric in self.metrics else getattr(self, metric, None)


def assess(
    detector: Detector, test: Flows, chosen: Chosen | None = None, waited: float = 0.0
) -> Outcome:
    """Test a detector. Its run spent `waited` seconds on getting the selection `chosen`."""
    test = read(test, schema=detector.schema).labelled()
    run, training, score = detector.run, detector.config.training, detector.score(test)
    is_network = not detector.config.joint
    selecting = chosen.selection.evaluations if chosen else 0
    return Outcome(
        metrics=detector.evaluate(test),
        curves=curves(test.attack, score),
        test_mse=squared_error(test.attack, score) if is_network else None,
        threshold=detector.threshold,
        rows=run.rows,
        features=detector.features,
        seconds=run.seconds - waited,
        device=run.device,
        loss=training.loss,
        train_loss=run.train_loss,
        evaluations=run.evaluations - selecting if is_network else None,
        batch=min(training.batch or run.rows, run.rows) if is_network else None,
        convergence=[
            (spent - selecting, seconds - waited, loss)
            for spent, seconds, loss in run.curve
            if loss is not None
        ],
        chosen=chosen,
        feature_scores=run.feature_scores,
        notes=run.notes,
    )


def curves(truth: np.ndarray, score: np.ndarray) -> Curves | None:
    """The best recall within each false-alarm rate, and the best precision from each recall on."""
    from sklearn.metrics import precision_recall_curve, roc_curve

    if truth.all() or not truth.any():
        return None
    rates, recalls, _ = roc_curve(truth, score, drop_intermediate=False)
    recall = recalls[np.searchsorted(rates, FALSE_ALARM_RATES, "right") - 1]
    # Recall falls along these arrays, and their last point stands for no threshold.
    precisions, recalls = (x[:-1] for x in precision_recall_curve(truth, score)[:2])
    reach = np.searchsorted(-recalls, -RECALLS, "right") - 1
    precision = np.maximum.accumulate(precisions)[reach]
    return Curves(recall.round(5).tolist(), precision.round(5).tolist())


def squared_error(truth: np.ndarray, chance: np.ndarray) -> float:
    # Sorted, so that the sum rounds alike in any order of the rows.
    return float(np.sort((chance.astype(np.float64) - truth) ** 2).mean())
