"""The report's figures, as SVG whose text is text. Drawing leaves matplotlib's settings alone."""

import functools
import io
import itertools
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxids.errors import printable
from jaxids.studies.outcome import FALSE_ALARM_RATES, RECALLS
from jaxids.studies.results import MEASURES, Comparison
from jaxids.studies.statistics import estimate

WIDTH = 9.0  # inches
# Okabe and Ito's colours, which readers with any colour vision tell apart; grey for their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999999", "#222222")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), "-.")
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxids",
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9.5,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
}


class Figure(NamedTuple):
    name: str  # of its file
    caption: str
    svg: str


def _figure(draw: Callable[[Comparison, Any], str | None]) -> Callable[[Comparison], Figure | None]:
    """`draw` fills a matplotlib figure and gives its caption, or None if it has nothing to show."""

    @functools.wraps(draw)
    def rendered(comparison: Comparison) -> Figure | None:
        import matplotlib.figure
        import matplotlib.style

        with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the reader's fonts draw the text
            canvas = matplotlib.figure.Figure((WIDTH, 3.4), layout="constrained")
            if (caption := draw(comparison, canvas)) is None:
                return None
            canvas.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
        return Figure(draw.__name__, caption, svg.getvalue())

    return rendered


@_figure
def overview(comparison: Comparison, canvas: Any) -> str:
    question, methods = comparison.question, list(comparison.outcomes)
    keys = [question.metric, "recall" if question.metric in ("far", "specificity") else "far"]
    canvas.set_figheight(1.0 + 0.27 * len(methods))
    panels = canvas.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    for axes, key in zip(panels, keys, strict=True):
        scores = 100 * comparison.scores(key)
        colours = [COLOURS[0 if method == question.reference else -1] for method in methods]
        for place, (method, colour) in enumerate(zip(methods, colours, strict=True)):
            ticks = {"color": colour, "alpha": 0.35, "ms": 9, "mew": 1}
            axes.plot(scores[method], [place] * len(scores), "|", **ticks)
            if (claim := question.claims.get(method, {}).get(key)) is not None:
                axes.plot(100 * claim, place, "D", color=COLOURS[1], mfc="white", ms=5.5)
        # The limits are set first, as the interval of a few seeds can be wider than any scale.
        axes.set(xlabel=f"{MEASURES[key].title} (%)", xlim=axes.get_xlim())
        for place, (method, colour) in enumerate(zip(methods, colours, strict=True)):
            if mean := estimate(scores[method], comparison.confidence):
                axes.errorbar(mean.mean, place, xerr=mean.margin, fmt="o", color=colour, ms=4.5)
    panels[0].set_yticks(range(len(methods)), map(_label, methods))
    panels[0].set_ylim(len(methods) - 0.4, -0.6)
    return (
        f"Each tick is a seed, and each dot a mean with its {comparison.confidence:.0%} interval. "
        "The reference is blue." + " Diamonds are the paper's claims." * bool(question.claims)
    )


@_figure
def convergence(comparison: Comparison, canvas: Any) -> str | None:
    runs = {m: [run for run in runs if run.convergence] for m, runs in comparison.plotted.items()}
    runs = {method: found for method, found in runs.items() if found}
    if not runs:
        return None
    panels, styles = canvas.subplots(1, 2, sharey=True), _styles(comparison.plotted)
    for method, found in runs.items():
        lines = [np.array(run.convergence) for run in found]
        spent = _stretch(lines)
        seconds, losses = ([np.interp(spent, c[:, 0], c[:, n]) for c in lines] for n in (1, 2))
        # The lower median, because one of two runs has waited for compilation.
        typical = np.percentile(seconds, 50, axis=0, method="lower")
        for axes, x in zip(panels, (spent, typical), strict=True):
            _band(axes, x, losses, styles[method])
    for axes, title in zip(panels, ("evaluations", "seconds"), strict=True):
        axes.set_xlabel(title)
        _logarithmic(axes, "x")
    _logarithmic(panels[0], "y")
    names = " or ".join(dict.fromkeys(str(found[0].loss) for found in runs.values()))
    panels[0].set_ylabel(f"training loss ({names})")
    _legend(canvas, panels[0], runs)
    uses = {key for run in comparison.records for key, value in run.config.items() if value}
    return (
        "The best loss on the rows then in use, which is noisy where those are a minibatch."
        + " Lines are medians over runs, and bands their middle half."
        * (len(comparison.records) > 1)
        + " A structure search comes before its line begins." * ("structure" in uses)
        + " Of a detector with trees, this is its network alone." * ("joint" in uses)
    )


@_figure
def selection(comparison: Comparison, canvas: Any) -> str | None:
    searches = {
        title: [np.array(one.selection.history) for one in chosen]
        for title, chosen in comparison.selections.items()
        if all(one.selection.history for one in chosen)
    }
    if not searches:
        return None
    axes = canvas.subplots()
    for title, style in _styles(searches).items():
        spent = _stretch(searches[title])
        _band(axes, spent, [np.interp(spent, *line.T) for line in searches[title]], style)
    axes.set(xlabel="evaluations", ylabel="fitness of the best subset")
    _legend(canvas, axes, searches)
    return "The search for features: medians over runs, and their middle half. Lower is better."


@_figure
def curves(comparison: Comparison, canvas: Any) -> str | None:
    runs = {m: [run for run in runs if run.curves] for m, runs in comparison.plotted.items()}
    runs = {method: found for method, found in runs.items() if found}
    if not runs:
        return None
    (roc, precision), styles = canvas.subplots(1, 2), _styles(comparison.plotted)
    for method, found in runs.items():
        lines: list[Any] = [run.curves for run in found]
        at = {
            k: 100 * np.mean([run.metrics[k] for run in found])
            for k in ("far", "recall", "precision")
        }
        style, dot = styles[method], {"color": styles[method]["color"], "mec": "white", "zorder": 3}
        roc.plot(100 * FALSE_ALARM_RATES, 100 * np.mean([c.recall for c in lines], 0), **style)
        roc.plot(at["far"], at["recall"], "o", **dot)
        precision.plot(100 * RECALLS, 100 * np.mean([c.precision for c in lines], 0), **style)
        precision.plot(at["recall"], at["precision"], "o", **dot)
    roc.set(xlabel="false-alarm rate (%)", ylabel="recall (%)", ylim=(-2, 102))
    _logarithmic(roc, "x")
    roc.set_xlim(100 * FALSE_ALARM_RATES[0], 100)
    precision.set(xlabel="recall (%)", ylabel="precision (%)")
    _legend(canvas, precision, runs)
    return (
        "ROC curves on a logarithmic axis, and interpolated precision against recall"
        + ", averaged over runs" * (len(comparison.records) > 1)
        + ". A dot marks the threshold in use."
    )


@_figure
def confusion(comparison: Comparison, canvas: Any) -> str | None:
    if not (count := len(comparison.plotted)):
        return None
    rows = -(-count // 5)
    columns = -(-count // rows)
    canvas.set_size_inches(0.7 + 1.66 * max(columns, 1.5), 0.5 + 1.55 * rows + 0.4 * (count == 1))
    canvas.get_layout_engine().set(hspace=0.1, wspace=0.04)
    panels = list(canvas.subplots(rows, columns, squeeze=False).flat)
    for number, (method, runs) in enumerate(comparison.plotted.items()):
        counts = np.mean([[r.metrics[k] for k in ("tn", "fp", "fn", "tp")] for r in runs], 0)
        counts = counts.reshape(2, 2)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
        axes = panels[number]
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15, edgecolor="white")
        for (row, column), share in np.ndenumerate(shares):
            text, ink = (
                f"{counts[row, column]:,.0f}\n{share:.1%}",
                "white" if share > 0.6 else "black",
            )
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=9)
        axes.set_xticks([0.5, 1.5], ["passed", "alert"])
        axes.set_yticks([0.5, 1.5], ["", ""] if number % columns else ["normal", "attack"])
        axes.set_title(textwrap.fill(_label(method), 24), size=9)
        axes.set(ylim=(2, 0), frame_on=False)
        axes.tick_params(length=0, gridOn=False)
    for axes in panels[count:]:
        axes.remove()
    mean = "Mean counts of a run" if len(comparison.records) > 1 else "Counts of flows"
    return f"Confusion matrices. {mean}, and their shares of the true class."


def _label(name: str) -> str:
    return text if len(text := printable(name)) <= 48 else f"{text[:23]}…{text[-24:]}"


def _styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    looks = itertools.cycle(itertools.product(DASHES, COLOURS))
    return {name: {"linestyle": d, "color": c} for name, (d, c) in zip(names, looks, strict=False)}


def _stretch(lines: Sequence[np.ndarray]) -> np.ndarray:
    """Evaluations from the start of a typical line to its end. They are each one's first column."""
    first, last = np.median([line[[0, -1], 0] for line in lines], axis=0)
    return np.geomspace(first, last, 120)


def _band(axes: Any, x: np.ndarray, lines: Sequence[np.ndarray], style: dict[str, Any]) -> None:
    low, middle, high = np.percentile(lines, [25, 50, 75], axis=0)
    axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    axes.plot(x, middle, **style)


def _logarithmic(axes: Any, side: str) -> None:
    """With plain numbers at its ticks: matplotlib's own are formulas."""
    from matplotlib import ticker

    axes.set(**{f"{side}scale": "log"})
    axis = getattr(axes, f"{side}axis")
    low, high = axis.get_view_interval()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else None
    axis.set_major_locator(ticker.LogLocator(subs=steps) if steps else ticker.MaxNLocator(5))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def _legend(canvas: Any, axes: Any, names: Iterable[str]) -> None:
    labels = list(map(_label, names))
    columns = max(1, min(len(labels), 120 // (8 + max(map(len, labels)))))
    lines = [line for line in axes.lines if line.get_marker() == "None"]
    canvas.legend(lines, labels, loc="outside lower center", ncols=columns)
    canvas.set_figheight(canvas.get_figheight() + 0.2 * -(-len(labels) // columns))
