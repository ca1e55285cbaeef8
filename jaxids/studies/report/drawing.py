"""How figures look, and their SVG and PDF forms. Drawing leaves matplotlib's settings alone.

Text stays text in both forms, and lines differ by dashes and markers as well as by colour, so that
a figure can be printed in grey.
"""

import functools
import io
import itertools
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from jaxids.errors import printable
from jaxids.workers import Lost, Workers

WIDTH = 9.0  # inches
DRAWING_SECONDS = 0.3  # about, for one figure
# Okabe and Ito's colours, which readers with any colour vision tell apart; grey for their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999999", "#222222")
BLUE, RED, BLACK = COLOURS[0], COLOURS[1], COLOURS[-1]
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), "-.", (0, (8, 2)))
MARKERS = "os^DvPX"  # 7 of these and 5 dashes give 35 pairs before one repeats
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxids",
    "pdf.fonttype": 42,  # publishers refuse Type 3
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
    "legend.handlelength": 3.5,
    "lines.linewidth": 1.5,
}
Look = dict[str, Any]  # of one line, as matplotlib's `plot` takes it


class Figure(NamedTuple):
    name: str  # of its files
    caption: str
    svg: str
    pdf: bytes | None


class Sketch(NamedTuple):
    """A figure that is still to be drawn, which any worker can do."""

    name: str
    draw: Callable[[Any, Any], str | None]
    subject: Any

    def drawn(self, with_pdf: bool) -> Figure | None:
        import matplotlib.figure

        with _styled():
            canvas = matplotlib.figure.Figure((WIDTH, 3.4), layout="constrained")
            if (caption := self.draw(self.subject, canvas)) is None:
                return None
            canvas.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
            if not with_pdf:
                return Figure(self.name, caption, svg.getvalue(), None)
            canvas.set_layout_engine("none")  # the PDF keeps this layout, which is slow to find
            canvas.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        return Figure(self.name, caption, svg.getvalue(), pdf.getvalue())


def figure[Subject](draw: Callable[[Subject, Any], str | None]) -> Callable[[Subject], Sketch]:
    """`draw` fills a matplotlib figure and gives its caption, or None if it has nothing to show."""
    return functools.partial(Sketch, draw.__name__, draw)


def draw_all(sketches: list[Sketch], workers: Workers, with_pdf: bool) -> dict[str, Figure | None]:
    """By name, side by side where workers are running."""
    by_name = {sketch.name: sketch for sketch in sketches}
    workers.share(by_name)
    for name in by_name:
        workers.submit(functools.partial(_drawn, with_pdf=with_pdf), name, seconds=DRAWING_SECONDS)
    return {
        name: by_name[name].drawn(with_pdf) if isinstance(result, Lost) else result
        for name, result in workers.results()
    }


def _drawn(sketches: dict[str, Sketch], name: str, with_pdf: bool) -> Figure | None:
    return sketches[name].drawn(with_pdf)


def short_names(names: Iterable[str], width: int = 44) -> dict[str, str]:
    """Each name without the parts, between commas, that all of them have, and wrapped to fit."""
    parts = {name: name.split(", ") for name in names}
    common = set.intersection(*map(set, parts.values())) if parts else set()
    own = {name: ", ".join(p for p in parts[name] if p not in common) for name in parts}
    if not all(own.values()) or len(set(own.values())) < len(own):
        own = {name: name for name in parts}
    return {name: textwrap.fill(printable(own[name]), width, max_lines=4) for name in parts}


def looks(names: Iterable[str]) -> dict[str, Look]:
    cycles = map(itertools.cycle, (COLOURS, DASHES, MARKERS))
    return {
        name: {"color": colour, "linestyle": dashes, "marker": marker}
        | {"markevery": (0.03 * (number % 5), 0.15), "markersize": 4, "markerfacecolor": "white"}
        for number, (name, colour, dashes, marker) in enumerate(zip(names, *cycles, strict=False))
    }


def with_every_marker(look: Look) -> Look:
    return look | {"markevery": None}


def band(axes: Any, x: np.ndarray, lines: Sequence[np.ndarray], look: Look) -> None:
    """The median of `lines`, and their middle half."""
    low, middle, high = np.percentile(lines, [25, 50, 75], axis=0)
    axes.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)
    axes.plot(x, middle, **look)


def logarithmic(axes: Any, side: str) -> None:
    """With plain numbers at its ticks: matplotlib's own are formulas."""
    from matplotlib import ticker

    axes.set(**{f"{side}scale": "log"})
    axis = getattr(axes, f"{side}axis")
    low, high = axis.get_view_interval()
    if high > 300 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1,)))
    elif high > 4 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(ticker.MaxNLocator(5))
    axis.set_major_formatter(ticker.FuncFormatter(_short_number))
    axis.set_minor_formatter(ticker.NullFormatter())


def legend(canvas: Any, every: dict[str, Look], names: Iterable[str]) -> None:
    """Of those `names` that were drawn, below the figure, which grows to make room."""
    from matplotlib.lines import Line2D

    drawn, short = {name: every[name] for name in names}, short_names(every)
    labels = [short[name] for name in drawn]
    lines = [label.splitlines() or [""] for label in labels]
    widest = max(len(line) for line in itertools.chain(*lines))
    columns = max(1, min(len(labels), 120 // (12 + widest)))
    handles = [Line2D([], [], **with_every_marker(look)) for look in drawn.values()]
    canvas.legend(handles, labels, loc="outside lower center", ncols=columns)
    rows = -(-len(labels) // columns) * max(map(len, lines))
    canvas.set_figheight(canvas.get_figheight() + 0.2 * rows)


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib.style

    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # in an SVG, the reader's fonts draw the text
        yield


def _short_number(value: float, _position: int) -> str:
    """Such as 0.05 or 50k. Written out, the thousands on a log scale would run into each other."""
    from matplotlib.ticker import EngFormatter

    return EngFormatter(sep="")(value) if abs(value) >= 1000 else f"{value:.10g}"
