"""A study's tables. A function gives None where its table would have nothing to say."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import pandas as pd

from jaxids.detector.metrics import normal_first
from jaxids.studies.outcome import Outcome, mean_confusion
from jaxids.studies.report.exports import Number, Rows, Table, shaded
from jaxids.studies.results import CLAIMS, MEASURES, MSE_SUMMARIES, Comparison, Results
from jaxids.studies.statistics import estimate

TWO_CLASS = ("accuracy", "precision", "recall", "f1", "far", "auc", "recall_unseen")
MANY_CLASS = tuple(key for key, measure in MEASURES.items() if measure.classes == "many")
FURTHER = ("balanced_accuracy", "mcc", "pr_auc", "recall_at_far")


def results(comparison: Comparison) -> list[Table]:
    """The table that has the tested metric, then that of the other kind of figure, if any."""
    metric = comparison.question.metric
    two_class = "Two-class results (attack or normal)" if comparison.is_many_class else "Results"
    many_class = "Many-class results (each flow's own class)"
    if metric in MANY_CLASS:
        tables = [
            _means(comparison, "results", many_class, [metric, *MANY_CLASS]),
            _means(comparison, "two-class", two_class, TWO_CLASS),
        ]
    else:
        tables = [
            _means(comparison, "results", two_class, [metric, *TWO_CLASS]),
            _means(comparison, "many-class", many_class, MANY_CLASS),
        ]
    return [table for table in tables if table]


def further_results(comparison: Comparison) -> Table | None:
    title = "Further two-class results" if comparison.is_many_class else "Further results"
    return _means(comparison, "further", title, FURTHER)


def tests(comparison: Comparison) -> Table | None:
    question, scale = comparison.question, comparison.question.measure.scale
    rows: Rows = []
    for method, test in comparison.tests.items():
        mean, margin = test.estimate
        rows.append(
            [
                method,
                Number(scale * mean, f"+{question.measure.form}", margin and scale * margin),
                *(Number(count, "d") for count in (test.pairs, test.higher, test.lower)),
                Number(test.effect, "+.2f"),
                Number(test.p, ".4f"),
                Number(test.adjusted, ".4f", bold=test.adjusted <= question.level),
            ]
        )
    unit = ", in points" if question.measure.is_share else ""
    caption = (
        f"Each method's {comparison.title_of(question.metric)} minus that of {question.reference}"
        f"{unit}, {comparison.about.where}, paired by seed, ± half of its uncorrected "
        f"{comparison.confidence:.0%} interval. "
        "The test is Wilcoxon's signed-rank test, two-sided, and the effect size its rank-biserial "
        f"correlation. Bold: significant at {question.level:g} after Holm's correction."
    )
    header = ["method", "difference", "seeds", "higher", "lower", "effect size", "p", "p (Holm)"]
    return Table("tests", caption, header, rows) if rows else None


def ranks(results: Results) -> Table | None:
    if (ranking := results.ranking) is None:
        return None
    rows: Rows = [
        [
            str(method),
            Number(mean, bold=mean == ranking.mean_ranks.min()),
            *(Number(rank, "g") for rank in ranking.ranks[method]),
        ]
        for method, mean in ranking.mean_ranks.items()
    ]
    caption = (
        f"Each method's rank by mean {results.metric_title}, of those that have one on every "
        f"dataset. Friedman's χ² is {ranking.statistic:.2f} (p = {ranking.p:.3g}, an approximation "
        "that is rough with few datasets). Nemenyi's critical difference is "
        f"{ranking.critical_difference:.2f}."
    )
    return Table("ranks", caption, ["method", "mean rank", *ranking.ranks.index], rows)


def claims(comparison: Comparison) -> Table | None:
    claimed = {m: c for m, c in comparison.question.claims.items() if m in comparison.outcomes}
    keys = [key for key in CLAIMS if any(key in values for values in claimed.values())]
    scores = {key: comparison.scores("train_mse" if key in MSE_SUMMARIES else key) for key in keys}

    def number(key: str, value: Any) -> Number:
        form = ".1f" if key == "seconds" else CLAIMS[key].form
        return Number(None) if pd.isna(value) else Number(CLAIMS[key].scale * float(value), form)

    rows: Rows = []
    for method, values in claimed.items():
        measured = {key: scores[key][method].agg(MSE_SUMMARIES.get(key, "mean")) for key in keys}
        rows.append([method, "claimed", *(number(key, values.get(key)) for key in keys)])
        rows.append([method, "measured", *(number(key, measured[key]) for key in keys)])
    caption = (
        f"What the paper claims, and the mean measured here, {comparison.about.where}. Rates are "
        "in per cent."
    )
    if MSE_SUMMARIES.keys() & keys:
        caption += " MMSE to WMSE are the mean, deviation, best and worst of the training MSE."
    header = ["method", "figure", *map(comparison.title_of, keys)]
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
        f"Mean squared error over seeds, {comparison.about.where}: of the training rows for "
        "networks that minimise it, and of the test rows for methods that give the probability of "
        "an attack, of whatever family."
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
    caption = (
        "The mean share of each family that is flagged as an attack of any kind, in per cent, "
        f"{comparison.about.where}."
    )
    return _shaded("families", caption, "method", pd.DataFrame(recalls).T, ".1f")


def by_class(comparison: Comparison, key: str) -> Table | None:
    """Each class's precision or recall."""
    means = {
        method: pd.DataFrame(
            {name: figures[key] for name, figures in run.metrics.get("classes", {}).items()}
            for run in runs
        ).mean()
        for method, runs in comparison.outcomes.items()
    }
    frame = pd.DataFrame(means).T.dropna(how="all")
    meaning = {
        "precision": "of the flows given its name, the share that belong to it",
        "recall": "the share of its flows that are given its own name",
    }
    caption = f"Each class's mean {key}, in per cent, {comparison.about.where}: {meaning[key]}."
    return _shaded(f"class-{key}", caption, "method", frame[normal_first(frame)], ".1f")


def confusion(comparison: Comparison) -> Table | None:
    matrices = {
        method: mean_confusion(runs)
        for method, runs in comparison.outcomes.items()
        if any(run.is_many_class for run in runs)
    }
    if not matrices:
        return None
    counts = pd.concat(matrices).fillna(0)
    rows: Rows = [
        [*names, *(Number(count, ",.1f", shade=count / row.sum()) for count in row)]
        for names, row in counts.iterrows()
    ]
    caption = (
        f"For each true class, how many of its flows got each name, {comparison.about.where}: "
        "the mean of a run."
    )
    return Table("confusion", caption, ["method", "true class", *counts.columns], rows)


def features(comparison: Comparison) -> Table | None:
    shares = {
        title: pd.Series([name for c in chosen for name in c.selection.features]).value_counts()
        / len(chosen)
        for title, chosen in comparison.selections.items()
    }
    frame = pd.DataFrame(shares).fillna(0).sort_index()
    if shares:
        frame = frame.sort_values(list(shares), ascending=False, kind="stable")
    caption = (
        "How often each selector chose each feature, in per cent of its runs, "
        f"{comparison.about.where}."
    )
    return _shaded("features", caption, "feature", frame, ".0f")


def front(comparison: Comparison) -> Table | None:
    rows: Rows = [
        [
            title,
            ", ".join(subset.features),
            "yes" if subset is chosen[0].selection.pick else "",
            Number(subset.columns, ".0f"),
            *(Number(100 * rate) for rate in (subset.error, subset.misses, subset.false_alarms)),
        ]
        for title, chosen in comparison.selections.items()
        for subset in chosen[0].selection.front
    ]
    header = ["selector", "features", "in use", "columns", "error", "misses", "false alarms"]
    caption = (
        f"The front of each search's first run, {comparison.about.where}. Rates are in per cent "
        "of the validation rows."
    )
    return Table("front", caption, header, rows) if rows else None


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
        f"What a run took, as medians, {comparison.about.where}. A gradient counts as three "
        "evaluations. Seconds are wall time, with compilation in the runs that needed it."
    )
    return Table("costs", caption, header, rows)


def _means(comparison: Comparison, name: str, title: str, keys: Sequence[str]) -> Table | None:
    """A column for each of the measures that any run has."""
    question, header = comparison.question, ["method"]
    rows: Rows = [[method] for method in comparison.outcomes]
    for key in dict.fromkeys(keys):
        measure, scores = MEASURES[key], comparison.scores(key)
        if scores.isna().all(axis=None):
            continue
        header.append(question.title_of(key))
        merits = measure.sign * scores.mean()
        for row, method in zip(rows, scores, strict=True):
            found = estimate(measure.scale * scores[method], comparison.confidence)
            is_best = key == question.metric and merits[method] == merits.max()
            row.append(
                Number(found.mean, measure.form, found.margin, is_best) if found else Number(None)
            )
    caption = (
        f"{title}, {comparison.about.where}. Each is the mean over seeds ± half of its "
        f"{comparison.confidence:.0%} interval, with rates in per cent."
    )
    if question.metric in keys:
        caption += f" The best {question.title_of(question.metric)} is bold."
    return Table(name, caption, header, rows, title) if header[1:] else None


def _shaded(name: str, caption: str, corner: str, shares: pd.DataFrame, form: str) -> Table | None:
    rows: Rows = [[str(title), *(shaded(x, form) for x in row)] for title, row in shares.iterrows()]
    return None if shares.empty else Table(name, caption, [corner, *shares.columns], rows)
