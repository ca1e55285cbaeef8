"""The tables of a single run. Without seeds, their intervals are over the test rows."""

from jaxids.detector.metrics import COUNTS
from jaxids.studies.outcome import Outcome, mean_confusion
from jaxids.studies.report.exports import Number, Rows, Table, shaded
from jaxids.studies.results import MEASURES, Comparison
from jaxids.studies.statistics import share_interval


def results(comparison: Comparison, outcome: Outcome) -> Table:
    tp, fp, tn, fn = (outcome.metrics[count] for count in COUNTS)
    counts = {
        "accuracy": (tp + tn, tp + fp + tn + fn),
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "specificity": (tn, fp + tn),
        "far": (fp, fp + tn),
        "fnr": (fn, tp + fn),
    }
    rows: Rows = [
        [
            comparison.title_of(key),
            Number(measure.scale * value, measure.form),
            *_bounds(*counts.get(key, (0, 0)), comparison),
        ]
        for key, measure in MEASURES.items()
        if measure.classes and (value := outcome.value(key)) is not None
    ]
    caption = f"Test results at threshold {outcome.threshold:.4g}. {_on_intervals(comparison)}"
    return Table("results", caption, ["metric", "value", "from", "to"], rows)


def classes(outcome: Outcome) -> Table | None:
    keys = ("precision", "recall", "f1")
    rows: Rows = [
        [name, Number(figures["rows"], ",d"), *(shaded(figures[key], ".2f") for key in keys)]
        for name, figures in outcome.metrics.get("classes", {}).items()
    ]
    caption = "How well each class is told from all the others, in per cent."
    header = ["class", "flows", *(MEASURES[key].title for key in keys)]
    return Table("classes", caption, header, rows) if rows else None


def confusion(outcome: Outcome) -> Table | None:
    if not outcome.is_many_class:
        return None
    counts = mean_confusion([outcome])
    rows: Rows = [
        [str(name), *(Number(count, ",.0f", shade=count / row.sum()) for count in row)]
        for name, row in counts.iterrows()
    ]
    caption = "For each true class, how many of its flows got each name."
    return Table("confusion", caption, ["true class", *counts.columns], rows)


def families(comparison: Comparison, outcome: Outcome) -> Table | None:
    rows: Rows = [
        [
            name,
            Number(family["rows"], ",d"),
            shaded(family["recall"], ".2f"),
            *_bounds(round(family["recall"] * family["rows"]), family["rows"], comparison),
        ]
        for name, family in outcome.metrics["families"].items()
    ]
    caption = (
        f"The share of each family that is flagged, under any name. {_on_intervals(comparison)}"
    )
    header = ["family", "flows", "flagged", "from", "to"]
    return Table("families", caption, header, rows) if rows else None


def features(outcome: Outcome) -> Table | None:
    rows: Rows = [[name, Number(score, ".4g")] for name, score in outcome.feature_scores.items()]
    caption = "The features chosen, with the selector's scores; higher is more useful."
    return Table("features", caption, ["feature", "score"], rows) if rows else None


def _bounds(count: int, total: int, comparison: Comparison) -> list[Number]:
    if not total:
        return [Number(None), Number(None)]
    return [Number(100 * bound) for bound in share_interval(count, total, comparison.confidence)]


def _on_intervals(comparison: Comparison) -> str:
    return (
        f"Rates are in per cent, with Wilson's {comparison.confidence:.0%} intervals. These take "
        "the flows as independent, and leave out the effect of the seed."
    )
