"""The report's figures. Each function draws one and gives its caption, or else None."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxids.selection import Selection, Subset
from jaxids.studies.outcome import FALSE_ALARM_RATES, RECALLS, Outcome, mean_confusion
from jaxids.studies.report import drawing
from jaxids.studies.report.drawing import BLACK, BLUE, RED, WIDTH, figure, short_names
from jaxids.studies.results import MEASURES, Comparison, Results
from jaxids.studies.statistics import estimate

MOST_MATRICES = 30
MOST_NUMBERED = 16  # classes of a matrix whose cells have room for their numbers


@figure
def overview(comparison: Comparison, canvas: Any) -> str:
    question, names = comparison.question, short_names(comparison.outcomes)
    keys = [question.metric, "recall" if question.metric in ("far", "specificity") else "far"]
    lines = max(name.count("\n") + 1 for name in names.values())
    canvas.set_figheight(1.0 + (0.1 + 0.17 * lines) * len(names))
    panels = canvas.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    for axes, key in zip(panels, keys, strict=True):
        scale = MEASURES[key].scale
        scores = scale * comparison.scores(key)
        for place, method in enumerate(names):
            axes.plot(scores[method], [place] * len(scores), "|", color="#aaaaaa", ms=9, mew=1)
            if (claim := question.claims.get(method, {}).get(key)) is not None:
                axes.plot(scale * claim, place, "D", color=RED, mfc="white", ms=5.5)
        # The limits are set first, as the interval of a few seeds can be wider than any scale.
        axes.set(xlabel=_axis_title(comparison, key), xlim=axes.get_xlim())
        for place, method in enumerate(names):
            shape, colour = ("s", BLUE) if method == question.reference else ("o", BLACK)
            if mean := estimate(scores[method], comparison.confidence):
                axes.errorbar(mean.mean, place, xerr=mean.margin, fmt=shape, color=colour, ms=4.5)
    panels[0].set_yticks(range(len(names)), names.values())
    panels[0].set_ylim(len(names) - 0.4, -0.6)
    caption = (
        f"Each tick is a seed, and each dot a mean with its {comparison.confidence:.0%} interval. "
        "The square is the reference."
    )
    return f"{caption} Diamonds are the paper's claims." if question.claims else caption


@figure
def windows(comparison: Comparison, canvas: Any) -> str | None:
    key = comparison.question.metric
    if not comparison.about.has_windows:
        return None
    values = pd.DataFrame(
        {"window": int(record.fold), "method": record.method, "value": value}
        for record in comparison.records
        if record.outcome and record.method in comparison.plotted
        if (value := comparison.value(record.outcome, key)) is not None
    )
    if values.empty:
        return None
    means = MEASURES[key].scale * values.pivot_table("value", index="window", columns="method")
    axes, looks = canvas.subplots(), drawing.looks(comparison.plotted)
    drawn = [method for method in looks if method in means]
    for method in drawn:
        axes.plot(means.index, means[method], **drawing.with_every_marker(looks[method]))
    axes.set(xlabel="window tested on", ylabel=_axis_title(comparison, key))
    axes.locator_params("x", integer=True)
    drawing.legend(canvas, looks, drawn)
    return (
        "Each window of time, after training on the one before it: the mean over seeds. A window "
        "that lacks the flows which a figure counts is left out, here and in the tables."
    )


@figure
def convergence(comparison: Comparison, canvas: Any) -> str | None:
    if not (runs := _plotted_with(comparison, "convergence")):
        return None
    panels, looks = canvas.subplots(1, 2, sharey=True), drawing.looks(comparison.plotted)
    for method, found in runs.items():
        lines = [np.array(run.convergence) for run in found]
        spent = _stretch(lines)
        seconds, losses = ([np.interp(spent, c[:, 0], c[:, n]) for c in lines] for n in (1, 2))
        typical = np.median(seconds, axis=0)
        for axes, x in zip(panels, (spent, typical), strict=True):
            drawing.band(axes, x, losses, looks[method])
    for axes, title in zip(panels, ("evaluations", "seconds"), strict=True):
        axes.set_xlabel(title)
        drawing.logarithmic(axes, "x")
    drawing.logarithmic(panels[0], "y")
    names = " or ".join(dict.fromkeys(str(found[0].loss) for found in runs.values()))
    panels[0].set_ylabel(f"training loss ({names})")
    drawing.legend(canvas, looks, runs)

    caption = "The best loss on the rows then in use, which is noisy where those are a minibatch."
    if all(run.is_convergence_on_all_rows for found in runs.values() for run in found):
        caption = "The loss on all training rows. Seconds are the optimizer's, without compilation."
    if len(comparison.records) > 1:
        caption += " Lines are medians over runs, and bands their middle half."
    if any(record.config.get("structure") for record in comparison.records):
        caption += " A structure search comes before its line begins."
    if any(found[0].evaluations is None for found in runs.values()):
        caption += " Of a detector that is more than a network, this is its network alone."
    return caption


@figure
def selection(comparison: Comparison, canvas: Any) -> str | None:
    searches = {
        title: [np.array(one.selection.history) for one in chosen]
        for title, chosen in comparison.selections.items()
        if all(one.selection.history for one in chosen)
    }
    if not searches:
        return None
    axes, looks = canvas.subplots(), drawing.looks(searches)
    for title, lines in searches.items():
        spent = _stretch(lines)
        drawing.band(axes, spent, [np.interp(spent, *line.T) for line in lines], looks[title])
    axes.set(xlabel="evaluations", ylabel="fitness of the best subset")
    drawing.legend(canvas, looks, looks)
    return "The search for features: medians over runs, and their middle half. Lower is better."


@figure
def front(comparison: Comparison, canvas: Any) -> str | None:
    searches = {
        title: [one.selection for one in chosen]
        for title, chosen in comparison.selections.items()
        if all(one.selection.front for one in chosen)
    }
    if not searches:
        return None
    # A panel for each pair of objectives that a search has, with the columns along the bottom.
    pairs = {title: _objective_pairs(found[0].objectives) for title, found in searches.items()}
    shown = list(dict.fromkeys(itertools.chain(*pairs.values())))
    rows = -(-len(shown) // 3)
    canvas.set_figheight(rows * canvas.get_figheight())
    looks = drawing.looks(searches)
    for place, pair in enumerate(shown, 1):
        axes = canvas.add_subplot(rows, min(len(shown), 3), place)
        for title in (title for title in searches if pair in pairs[title]):
            for selection in searches[title]:
                _draw_front(axes, selection, pair, looks[title])
        across, up = (name if name == "columns" else f"{name} (%)" for name in pair)
        axes.set(xlabel=across.replace("_", " "), ylabel=up.replace("_", " "), ylim=(0, None))
        axes.locator_params("x", integer=pair[0] == "columns")
    drawing.legend(canvas, looks, looks)
    return (
        "Each run's front: the subsets that no other beat in every objective, by nearest "
        "neighbours on the validation rows of its search. A filled marker is the subset in use."
    )


@figure
def curves(comparison: Comparison, canvas: Any) -> str | None:
    if not (runs := _plotted_with(comparison, "curves")):
        return None
    (roc, against_recall), looks = canvas.subplots(1, 2), drawing.looks(comparison.plotted)
    for method, found in runs.items():
        lines, look = [run.curves for run in found if run.curves], looks[method]
        far, recall, precision = (
            100 * np.mean([run.metrics[key] for run in found])
            for key in ("far", "recall", "precision")
        )
        dot = {"color": look["color"], "marker": look["marker"], "ms": 8, "mec": "white"}
        roc.plot(100 * FALSE_ALARM_RATES, 100 * np.mean([c.recall for c in lines], 0), **look)
        roc.plot(far, recall, **dot, zorder=3)
        against_recall.plot(100 * RECALLS, 100 * np.mean([c.precision for c in lines], 0), **look)
        against_recall.plot(recall, precision, **dot, zorder=3)
    recall_title = _axis_title(comparison, "recall")
    roc.set(xlabel="false-alarm rate (%)", ylabel=recall_title, ylim=(-2, 102))
    drawing.logarithmic(roc, "x")
    roc.set_xlim(100 * FALSE_ALARM_RATES[0], 100)
    against_recall.set(xlabel=recall_title, ylabel=_axis_title(comparison, "precision"))
    drawing.legend(canvas, looks, runs)
    averaged = ", averaged over runs" if len(comparison.records) > 1 else ""
    return (
        f"ROC curves on a logarithmic axis, and interpolated precision against recall{averaged}. "
        "A filled marker is the threshold in use."
    )


@figure
def confusion(comparison: Comparison, canvas: Any) -> str | None:
    plotted = list(comparison.plotted.items())[:MOST_MATRICES]
    matrices = {method: mean_confusion(runs) for method, runs in plotted}
    if not matrices:
        return None
    classes = max(counts.shape[1] for counts in matrices.values())
    side = min(2.1 if classes == 2 else 1.2 + 0.3 * classes, WIDTH)
    rows = -(-len(matrices) // int(WIDTH / side))
    columns = -(-len(matrices) // rows)
    canvas.set_size_inches(
        0.2 + max(side * columns, 3.2), 0.5 + (0.8 if classes == 2 else 0.95) * side * rows
    )
    panels = list(canvas.subplots(rows, columns, squeeze=False).flat)
    for axes, (method, title) in zip(panels, short_names(matrices, 26).items(), strict=False):
        _draw_matrix(axes, matrices[method])
        axes.set_title(title, size=9)
    for axes in panels[len(matrices) :]:
        axes.remove()
    canvas.supxlabel("named as", size="medium")
    canvas.supylabel("true class", size="medium")
    caption = (
        "Confusion matrices: the share of each true class (a row) that got each name, in per cent."
    )
    if any(counts.shape[1] == 2 for counts in matrices.values()):
        mean = "mean counts of a run" if len(comparison.records) > 1 else "counts of flows"
        caption += f" Those of two classes also have the {mean}."
    if len(matrices) < len(comparison.plotted):
        caption += (
            f" These are the first {len(matrices)} methods; the study's `plot` chooses others."
        )
    return caption


@figure
def critical_difference(results: Results, canvas: Any) -> str | None:
    if (ranking := results.ranking) is None:
        return None
    ranks, critical = ranking.mean_ranks, ranking.critical_difference
    names, count = short_names(ranks.index, 30), len(ranks)
    groups = ranking.groups if ranking.p <= results.question.level else [(ranks.min(), ranks.max())]
    half, first = -(-count // 2), 0.8 + 0.35 * len(groups)
    step = 0.3 + 0.7 * max(name.count("\n") + 1 for name in names.values())
    canvas.set_figheight(1.1 + 0.25 * (first + step * half))
    axes = canvas.subplots()
    axes.set(xlim=(1, count), ylim=(first + step * half, 0), yticks=[])
    axes.set_xlabel(f"mean rank (critical difference {critical:.2f})")
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.locator_params("x", integer=True)
    axes.grid(False)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    for place, (method, rank) in enumerate(ranks.items()):
        is_left = place < half
        edge, y = (
            (1, first + step * place) if is_left else (count, first + step * (count - 1 - place))
        )
        axes.plot([rank, rank, edge], [0, y, y], color=BLACK, linewidth=0.9, clip_on=False)
        axes.annotate(
            f"{names[str(method)]} ({rank:.2f})",
            (edge, y),
            (-5 if is_left else 5, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
        )
    for number, ends in enumerate(groups):
        bar = {"color": BLUE, "linewidth": 4, "solid_capstyle": "round", "clip_on": False}
        axes.plot(ends, [0.5 + 0.35 * number] * 2, **bar)
    return (
        f"Mean ranks by {results.metric_title} over {len(results.data)} datasets; 1 is the best. A "
        "bar joins methods that Friedman's and Nemenyi's tests do not tell apart at level "
        f"{results.question.level:g}."
    )


def _objective_pairs(objectives: list[str]) -> list[tuple[str, ...]]:
    ordered = [
        name for name in ("columns", "false_alarms", "misses", "error") if name in objectives
    ]
    return list(itertools.combinations(ordered, 2))


def _draw_front(axes: Any, selection: Selection, pair: tuple[str, ...], look: drawing.Look) -> None:
    def place(subset: Subset) -> list[float]:
        return [getattr(subset, name) * (1 if name == "columns" else 100) for name in pair]

    line = drawing.with_every_marker(look) | {"drawstyle": "steps-post", "linewidth": 1}
    if len(selection.objectives) > 2:  # seen from one side, such a front is no line
        line["linestyle"] = ""
    axes.plot(*np.transpose(sorted(map(place, selection.front))), **line, alpha=0.7)
    dot = {"color": look["color"], "marker": look["marker"], "ms": 8, "mec": "white"}
    axes.plot(*place(selection.pick), **dot, zorder=3, clip_on=False)


def _draw_matrix(axes: Any, counts: pd.DataFrame) -> None:
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    rows, columns = shares.shape
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15, edgecolor="white")
    for (row, column), share in np.ndenumerate(shares):
        if columns == 2:
            text = f"{counts.iat[row, column]:,.0f}\n{share:.1%}"
        elif share and columns <= MOST_NUMBERED:
            text = f"{100 * share:.0f}" if share >= 0.01 else "<1"
        else:
            continue
        ink = "white" if share > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=8.5)
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if columns > 2 else {}
    axes.set_xticks(np.arange(columns) + 0.5, short_names(counts.columns).values(), **slant)
    axes.set_yticks(np.arange(rows) + 0.5, short_names(counts.index).values())
    axes.set(ylim=(rows, 0), frame_on=False)
    axes.tick_params(length=0, gridOn=False, labelsize=8.5)


def _axis_title(comparison: Comparison, key: str) -> str:
    title = comparison.title_of(key)
    return f"{title} (%)" if MEASURES[key].is_share else title


def _plotted_with(comparison: Comparison, field: str) -> dict[str, list[Outcome]]:
    """The plotted methods' runs that have anything in this field."""
    runs = {
        m: [run for run in runs if getattr(run, field)] for m, runs in comparison.plotted.items()
    }
    return {method: found for method, found in runs.items() if found}


def _stretch(lines: Sequence[np.ndarray]) -> np.ndarray:
    """Evaluations from the start of a typical line to its end. They are each one's first column."""
    first, last = np.median([line[[0, -1], 0] for line in lines], axis=0)
    return np.geomspace(first, last, 120)
