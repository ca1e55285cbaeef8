"""How verdicts compare with labels. A ratio with nothing to count is None."""

from typing import Any

import numpy as np
import pandas as pd

from jaxids.data import NORMAL, Flows


def binary_metrics(truth: np.ndarray, attack: np.ndarray, score: np.ndarray) -> dict[str, Any]:
    """Recall is the papers' sensitivity, precision their PPV, and `far` their FPR."""
    tn, fp, fn, tp = map(int, np.bincount(2 * truth + attack, minlength=4))
    return {
        "tp": tp,
        "fp": fp,
        "tn": tn,
        "fn": fn,
        "accuracy": _ratio(tp + tn, len(truth)),
        "precision": _ratio(tp, tp + fp) or 0.0,
        "recall": _ratio(tp, tp + fn),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn) or 0.0,
        "far": _ratio(fp, fp + tn),
        "specificity": _ratio(tn, fp + tn),
        "fnr": _ratio(fn, tp + fn),
        "auc": area_under_roc(truth, score),
    }


def area_under_roc(truth: np.ndarray, score: np.ndarray) -> float | None:
    """The chance that an attack outscores a normal flow, a tie counting half."""
    normal, attacks = np.sort(score[~truth]), np.sort(score[truth])
    beaten = sum(int(np.searchsorted(normal, attacks, side).sum()) for side in ("left", "right"))  # type: ignore[call-overload]
    return _ratio(beaten, 2 * len(normal) * len(attacks))


def family_metrics(flows: Flows, attack: np.ndarray, seen: tuple[str, ...]) -> dict[str, Any]:
    """Recall for each family, and for the attacks that training did and did not include."""
    truth = flows.attack
    is_seen = pd.Categorical(flows.labels).isin(seen)
    by_family = pd.Series(attack[truth]).groupby(
        pd.Categorical(flows.families)[truth], observed=True
    )
    return {
        "recall_seen": _ratio(attack[truth & is_seen].sum(), (truth & is_seen).sum()),
        "recall_unseen": _ratio(attack[truth & ~is_seen].sum(), (truth & ~is_seen).sum()),
        "families": {
            str(name): {"rows": len(caught), "recall": float(caught.mean())}
            for name, caught in by_family
        },
    }


def class_metrics(flows: Flows, family: pd.Categorical) -> dict[str, Any]:
    """For a detector that names families: how often it is right, and true -> named -> count."""
    counts = pd.crosstab(np.asarray(flows.families), np.asarray(family))
    names = sorted({*counts.index, *counts.columns}, key=lambda name: (name != NORMAL, name))
    counts = counts.reindex(index=names, columns=names, fill_value=0)
    return {
        "class_accuracy": _ratio(np.trace(counts), counts.to_numpy().sum()),
        "confusion": counts.to_dict("index"),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
