"""The report's tables. A function gives None where its table would have nothing to say."""

from collections.abc import Callable
from statistics import median
from typing import Any

import pandas as pd

from jaxids.studies.outcome import Outcome
from jaxids.studies.report.exports import Cell, Number, Table
from jaxids.studies.results import CLAIMS, MEASURES, MSE_SUMMARIES, Comparison
from jaxids.studies.statistics import estimate, share_interval

Rows = list[list[Cell]]
SHOWN = ("accuracy", "precision", "recall", "f1", "far", "auc", "recall_unseen")


def results(comparison: Comparison) -> Table:
    keys = dict.fromkeys([comparison.question.metric, *SHOWN])
    scores = {key: comparison.scores(key) for key in keys}
    scores = {key: frame for key, frame in scores.items() if frame.notna().any(axis=None)}
    rows: Rows = [[method] for method in comparison.outcomes]
    for key, frame in scores.items():
        merit = MEASURES[key].sign * frame.mean()
        for row, method in zip(rows, frame, strict=True):
            is_best = key == comparison.question.metric and merit[method] == merit.max()
            row.append(_mean(100 * frame[method], comparison)._replace(bold=is_best))
    caption = (
        f"Test results on {comparison.about.name}, in per cent: the mean over seeds ± half of its "
        f"{comparison.confidence:.0%} interval. The best of the first column is bold."
    )
    return Table("results", caption, ["method", *(MEASURES[key].title for key in scores)], rows)


def one_result(comparison: Comparison, outcome: Outcome) -> Table:
    tp, fp, tn, fn = (outcome.metrics[count] for count in ("tp", "fp", "tn", "fn"))
    counts = {
        "accuracy": (tp + tn, tp + fp + tn + fn),
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "specificity": (tn, fp + tn),
        "far": (fp, fp + tn),
        "fnr": (fn, tp + fn),
    }
    rows: Rows = [
        [measure.title, Number(100 * value), *_bounds(*counts.get(key, (0, 0)), comparison)]
        for key, measure in MEASURES.items()
        if (value := outcome.value(key)) is not None
    ]
    caption = f"Test results at threshold {outcome.threshold:.4g}, {_by_wilson(comparison)}"
    return Table("results", caption, ["metric", "value", "from", "to"], rows)


def tests(comparison: Comparison) -> Table | None:
    question = comparison.question
    rows: Rows = [
        [
            method,
            Number(100 * test.estimate.mean, "+.2f", _percent(test.estimate.margin)),
            *(Number(count, "d") for count in (test.pairs, test.higher, test.lower)),
            Number(test.effect, "+.2f"),
            Number(test.p, ".4f"),
            Number(test.adjusted, ".4f", bold=test.adjusted <= question.level),
        ]
        for method, test in comparison.tests.items()
    ]
    caption = (
        f"Each method's {MEASURES[question.metric].title} minus that of {question.reference}, in "
        f"points, paired by seed, ± half of its uncorrected {comparison.confidence:.0%} interval. "
        "The test is Wilcoxon's signed-rank test, two-sided, and the effect size its rank-biserial "
        f"correlation. Bold: significant at {question.level:g} after Holm's correction."
    )
    header = ["method", "difference", "seeds", "higher", "lower", "effect size", "p", "p (Holm)"]
    return Table("tests", caption, header, rows) if rows else None


def claims(comparison: Comparison) -> Table | None:
    claimed = {m: c for m, c in comparison.question.claims.items() if m in comparison.outcomes}
    keys = [key for key in CLAIMS if any(key in values for values in claimed.values())]
    scores = {key: comparison.scores("train_mse" if key in MSE_SUMMARIES else key) for key in keys}

    def number(key: str, value: Any) -> Number:
        value = None if pd.isna(value) else float(value)
        if CLAIMS[key].is_share:
            return Number(_percent(value))
        return Number(value, ".4f" if key in MSE_SUMMARIES else ".1f")

    rows: Rows = []
    for method, values in claimed.items():
        measured = {key: scores[key][method].agg(MSE_SUMMARIES.get(key, "mean")) for key in keys}
        rows.append([method, "claimed", *(number(key, values.get(key)) for key in keys)])
        rows.append([method, "measured", *(number(key, measured[key]) for key in keys)])
    caption = (
        f"What the paper claims, and the mean measured here on {comparison.about.name}. Rates are "
        "in per cent."
    )
    if MSE_SUMMARIES.keys() & keys:
        caption += " MMSE to WMSE are the mean, deviation, best and worst of the training MSE."
    header = ["method", "figure", *(CLAIMS[key].title for key in keys)]
    return Table("claims", caption, header, rows) if rows else None


def errors(comparison: Comparison) -> Table | None:
    parts = {"training": comparison.scores("train_mse"), "test": comparison.scores("test_mse")}
    parts = {part: frame for part, frame in parts.items() if frame.notna().any(axis=None)}
    summaries = [frame.agg(list(MSE_SUMMARIES.values())) for frame in parts.values()]
    rows: Rows = [
        [str(method), *(Number(None if pd.isna(x) else x, ".4f") for x in column)]
        for method, column in (pd.concat(summaries) if parts else {}).items()
        if column.notna().any()
    ]
    titles = [f"{part} {of}" for part in parts for of in ("mean", "deviation", "best", "worst")]
    caption = (
        "Mean squared error over seeds: on the training rows for networks that minimise it, and on "
        "the test rows for methods whose scores are probabilities."
    )
    return Table("mse", caption, ["method", *titles], rows) if rows else None


def families(comparison: Comparison) -> Table | None:
    recalls = {
        method: pd.DataFrame(
            {name: family["recall"] for name, family in run.metrics["families"].items()}
            for run in runs
        ).mean()
        for method, runs in comparison.outcomes.items()
    }
    caption = "Mean recall of each family of attacks, in per cent."
    return _shaded("families", caption, "method", pd.DataFrame(recalls).T, ".1f")


def one_families(comparison: Comparison, outcome: Outcome) -> Table | None:
    rows: Rows = [
        [
            name,
            Number(family["rows"], ",d"),
            Number(100 * family["recall"], shade=family["recall"]),
            *_bounds(round(family["recall"] * family["rows"]), family["rows"], comparison),
        ]
        for name, family in outcome.metrics["families"].items()
    ]
    caption = f"Recall of each family of attacks, {_by_wilson(comparison)}"
    header = ["family", "flows", "recall", "from", "to"]
    return Table("families", caption, header, rows) if rows else None


def one_classes(outcome: Outcome) -> Table | None:
    counts = pd.DataFrame.from_dict(outcome.metrics.get("confusion", {}), orient="index")
    caption = "For each true family, the share of its flows given each name, in per cent."
    shares = counts.div(counts.sum(axis=1), axis=0).dropna()
    return _shaded("classes", caption, "true family", shares, ".1f")


def features(comparison: Comparison) -> Table | None:
    shares = {
        title: pd.Series([name for c in chosen for name in c.selection.features]).value_counts()
        / len(chosen)
        for title, chosen in comparison.selections.items()
    }
    frame = pd.DataFrame(shares).fillna(0).sort_index()
    if shares:
        frame = frame.sort_values(list(shares), ascending=False, kind="stable")
    caption = "How often each selector chose each feature, in per cent of its runs."
    return _shaded("features", caption, "feature", frame, ".0f")


def one_features(outcome: Outcome) -> Table | None:
    rows: Rows = [[name, Number(score, ".4g")] for name, score in outcome.feature_scores.items()]
    caption = "The features chosen, with the selector's scores; higher is more useful."
    return Table("features", caption, ["feature", "score"], rows) if rows else None


def costs(comparison: Comparison) -> Table:
    columns: dict[str, tuple[Callable[[Outcome], Any], str]] = {
        "training rows": (lambda run: run.rows, ",.0f"),
        "features": (lambda run: len(run.features), ",.0f"),
        "evaluations": (lambda run: run.evaluations, ",.0f"),
        "rows in each": (lambda run: run.batch, ",.0f"),
        "seconds": (lambda run: run.seconds, ",.2f"),
        "selection: evaluations": (
            lambda run: run.chosen and (run.chosen.selection.evaluations or None),
            ",.0f",
        ),
        "selection: seconds": (lambda run: run.chosen and run.chosen.seconds, ",.2f"),
    }
    header = ["method"]
    rows: Rows = [[method] for method in comparison.outcomes]
    for title, (fact, form) in columns.items():
        known = [
            [x for x in map(fact, runs) if x is not None] for runs in comparison.outcomes.values()
        ]
        if any(known):
            header.append(title)
            for row, values in zip(rows, known, strict=True):
                row.append(Number(median(values) if values else None, form))
    caption = (
        "What a run took, as medians. A gradient counts as three evaluations. Seconds are wall "
        "time, with compilation in the runs that needed it."
    )
    return Table("costs", caption, header, rows)


def _mean(values: pd.Series, comparison: Comparison) -> Number:
    found = estimate(values, comparison.confidence)
    return Number(found.mean, margin=found.margin) if found else Number(None)


def _percent(share: float | None) -> float | None:
    return None if share is None else 100 * share


def _bounds(count: int, total: int, comparison: Comparison) -> list[Number]:
    bounds = share_interval(count, total, comparison.confidence) if total else (None, None)
    return [Number(_percent(bound)) for bound in bounds]


def _by_wilson(comparison: Comparison) -> str:
    return (
        f"in per cent, with Wilson's {comparison.confidence:.0%} intervals. These take the flows "
        "as independent, and leave out the effect of the seed."
    )


def _shaded(name: str, caption: str, corner: str, shares: pd.DataFrame, form: str) -> Table | None:
    def cell(share: float) -> Number:
        return Number(None) if pd.isna(share) else Number(100 * share, form, shade=share)

    rows: Rows = [[str(title), *map(cell, row)] for title, row in shares.iterrows()]
    return None if shares.empty else Table(name, caption, [corner, *shares.columns], rows)
