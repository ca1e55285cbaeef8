"""How verdicts compare with labels, and what each figure is called.

Two-class figures ask only whether a flow was called an attack, so a scan that is taken for a flood
counts as caught. Many-class figures ask whether it was given its own family's name. A figure with
nothing to count is None.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxids.data import NORMAL, Flows

Confusion = Mapping[str, Mapping[str, int]]  # true class -> class named -> rows
COUNTS = ("tp", "fp", "tn", "fn")
LEAST_GAIN = 0.02  # over one fixed answer, as a share of the way from it to a perfect score


class Measure(NamedTuple):
    title: str
    classes: Literal["two", "many", "any"] | None = "two"  # None if it is no figure of verdicts
    sign: int = 1  # −1 where lower is better
    is_share: bool = True  # shown in per cent

    @property
    def scale(self) -> int:
        return 100 if self.is_share else 1

    @property
    def form(self) -> str:
        """The format of a value that has been multiplied by `scale`."""
        return ".2f" if self.is_share else ".4f"

    def named(self, among_many: bool) -> str:
        """The title. Where many classes are named, a figure of two says that it is one."""
        return f"two-class {self.title}" if among_many and self.classes == "two" else self.title

    def text(self, value: float | None) -> str:
        if value is None:
            return "-"
        return f"{value:.2%}" if self.is_share else f"{value:.4f}"


MEASURES = {
    "macro_f1": Measure("macro F1", "many"),
    "macro_precision": Measure("macro precision", "many"),
    "macro_recall": Measure("macro recall", "many"),
    "weighted_f1": Measure("weighted F1", "many"),
    "class_accuracy": Measure("many-class accuracy", "many"),
    "class_mcc": Measure("many-class MCC", "many", is_share=False),
    "accuracy": Measure("accuracy"),
    "balanced_accuracy": Measure("balanced accuracy"),
    "precision": Measure("precision"),
    "recall": Measure("recall"),
    "specificity": Measure("specificity"),
    "f1": Measure("F1"),
    "mcc": Measure("MCC", is_share=False),
    "far": Measure("false-alarm rate", "any", sign=-1),
    "fnr": Measure("miss rate", sign=-1),
    "auc": Measure("AUC"),
    "pr_auc": Measure("PR-AUC"),
    "recall_seen": Measure("seen recall"),
    "recall_unseen": Measure("unseen recall"),
}


def of_verdicts(
    flows: Flows, verdicts: tuple[Any, Any, Any], seen: tuple[str, ...], names_families: bool
) -> dict[str, Any]:
    """Every figure of a detector's scores, alerts and families for these labelled flows."""
    score, attack, family = verdicts
    figures = binary_metrics(flows.attack, attack, score) | family_metrics(flows, attack, seen)
    return figures | class_metrics(flows, family) if names_families else figures


def binary_metrics(truth: np.ndarray, attack: np.ndarray, score: np.ndarray) -> dict[str, Any]:
    """The two-class figures of the verdicts `attack` and of their scores."""
    tn, fp, fn, tp = map(int, np.bincount(2 * truth + attack, minlength=4))
    return of_counts(tp, fp, tn, fn) | {
        "auc": area_under_roc(truth, score),
        "pr_auc": average_precision(truth, score),
    }


def of_counts(tp: int, fp: int, tn: int, fn: int) -> dict[str, Any]:
    """Recall is the papers' sensitivity, precision their PPV, and `far` their FPR."""
    has_both = tp + fn > 0 and fp + tn > 0
    return {
        "tp": tp,
        "fp": fp,
        "tn": tn,
        "fn": fn,
        "accuracy": _ratio(tp + tn, tp + fp + tn + fn),
        "balanced_accuracy": (tp / (tp + fn) + tn / (fp + tn)) / 2 if has_both else None,
        "precision": _ratio(tp, tp + fp) or 0.0,
        "recall": _ratio(tp, tp + fn),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn) or 0.0,
        "mcc": _matthews(np.array([[tn, fp], [fn, tp]])) if has_both else None,
        "far": _ratio(fp, fp + tn),
        "specificity": _ratio(tn, fp + tn),
        "fnr": _ratio(fn, tp + fn),
    }


def area_under_roc(truth: np.ndarray, score: np.ndarray) -> float | None:
    """The probability that an attack outscores a normal flow, a tie counting half."""
    normal, attacks = np.sort(score[~truth]), np.sort(score[truth])
    beaten = sum(int(np.searchsorted(normal, attacks, side).sum()) for side in ("left", "right"))  # type: ignore[call-overload]
    return _ratio(beaten, 2 * len(normal) * len(attacks))


def average_precision(truth: np.ndarray, score: np.ndarray) -> float | None:
    """The area under precision against recall: the mean precision at each attack's own score."""
    normal, attacks = np.sort(score[~truth]), np.sort(score[truth])
    if not (len(normal) and len(attacks)):
        return None
    caught = len(attacks) - np.searchsorted(attacks, attacks)
    false_alarms = len(normal) - np.searchsorted(normal, attacks)
    return float(np.mean(caught / (caught + false_alarms)))


def recall_at(truth: np.ndarray, score: np.ndarray, far: float) -> float | None:
    """The best recall of any threshold that flags at most the share `far` of these normal rows."""
    normal, attacks = np.sort(score[~truth]), score[truth]
    if not (len(normal) and len(attacks)):
        return None
    allowed = min(math.floor(far * len(normal) + 1e-9), len(normal) - 1)
    return float(np.mean(attacks > normal[-1 - allowed]))


def family_metrics(flows: Flows, attack: np.ndarray, seen: tuple[str, ...]) -> dict[str, Any]:
    """The share flagged, under any name, of each family and of attacks seen and unseen."""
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
    """The many-class figures of a detector that gave the flows the names in `family`."""
    true = pd.Categorical(flows.families).remove_unused_categories()
    names = normal_first({*true.categories, *family.remove_unused_categories().categories})
    rows, columns = (part.set_categories(names).codes.astype(int) for part in (true, family))
    counts = np.bincount(rows * len(names) + columns, minlength=len(names) ** 2)
    return of_confusion(pd.DataFrame(counts.reshape(len(names), -1), names, names).to_dict("index"))


def of_confusion(confusion: Confusion) -> dict[str, Any]:
    """Means are over the classes that the rows have, so every method is averaged over the same.

    A name that no row has, such as "unknown", is wrong wherever it is given and is no class.
    """
    names = list(confusion)
    counts = np.array([[confusion[true][named] for named in names] for true in names])
    right, rows, named = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    classes = pd.DataFrame(
        {
            "rows": rows,
            "precision": right / np.maximum(named, 1),
            "recall": right / np.maximum(rows, 1),
            "f1": 2 * right / np.maximum(rows + named, 1),
        },
        index=names,
    )[rows > 0]
    return {
        "macro_f1": float(classes["f1"].mean()),
        "macro_precision": float(classes["precision"].mean()),
        "macro_recall": float(classes["recall"].mean()),
        "weighted_f1": float(np.average(classes["f1"], weights=classes["rows"])),
        "class_accuracy": _ratio(int(right.sum()), int(rows.sum())),
        "class_mcc": _matthews(counts),
        "classes": classes.to_dict("index"),
        "confusion": confusion,
    }


def normal_first(names: Any) -> list[str]:
    return sorted(names, key=lambda name: (name != NORMAL, name))


class FixedAnswer(NamedTuple):
    """What a detector would score by giving every flow one name."""

    name: str
    metric: str
    value: float


def unbeaten_answer(runs: list[dict[str, Any]], metric: str = "f1") -> FixedAnswer | None:
    """A fixed answer that these runs' metrics do no better than, on average, if there is one.

    It is looked for on `metric`, and on balanced accuracy, where any fixed answer scores a half.
    """
    for key in (metric, "balanced_accuracy"):
        pairs = [
            (run[key], list(_fixed_answers(run, key))) for run in runs if run.get(key) is not None
        ]
        best = [(own, max(fixed, key=lambda one: one.value)) for own, fixed in pairs if fixed]
        if best:
            own, fixed = np.mean([(own, answer.value) for own, answer in best], axis=0)
            if own <= fixed + LEAST_GAIN * (1 - fixed):
                return best[0][1]._replace(value=float(fixed))
    return None


def _fixed_answers(metrics: dict[str, Any], key: str) -> Iterator[FixedAnswer]:
    """Only for figures on which no fixed answer is perfect, as one is on recall."""
    attacks, normal = metrics["tp"] + metrics["fn"], metrics["fp"] + metrics["tn"]
    if not (attacks and normal):
        return
    if key in ("accuracy", "balanced_accuracy", "precision", "f1", "mcc"):
        answers = {"attack": (attacks, normal, 0, 0), NORMAL: (0, 0, normal, attacks)}
        if metrics["far"] < 0.5:  # of two that score alike, the first is the more like the detector
            answers = dict(reversed(answers.items()))
        for name, counts in answers.items():
            yield FixedAnswer(name, key, of_counts(*counts)[key])
    elif key in MEASURES and MEASURES[key].classes == "many":
        rows = {name: figures["rows"] for name, figures in metrics["classes"].items()}
        commonest = max(rows, key=rows.__getitem__)
        confusion = {true: dict.fromkeys(rows, 0) | {commonest: rows[true]} for true in rows}
        yield FixedAnswer(commonest, key, of_confusion(confusion)[key])


def _matthews(counts: np.ndarray) -> float:
    """The correlation of true and named classes (Gorodkin 2004), or 0 if either is constant."""
    shares = counts / counts.sum()
    true, named = shares.sum(axis=1), shares.sum(axis=0)
    if min(np.count_nonzero(true), np.count_nonzero(named)) < 2:
        return 0.0
    return float((shares.trace() - true @ named) / np.sqrt((1 - true @ true) * (1 - named @ named)))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
