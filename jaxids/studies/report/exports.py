"""A table of the report, and its CSV and LaTeX forms. In both, users' text stays text."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from jaxids.alerts.output.writers import for_spreadsheets
from jaxids.errors import printable

# An article's column holds about 50 characters, and its page about 45 rows.
COLUMN_CHARACTERS = 65  # a table that is wider would shrink too much, so it spans both columns
PAGE_ROWS = 40
# pdfLaTeX takes accented Latin letters as they are, and stops at these.
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_SYMBOLS = {"±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty", "√": "surd"}


def _command_for(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return name.title() if letter.isupper() else name.lower()


_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # or they join what is before
    | {letter: f"$\\{_command_for(letter)}$" for letter in _GREEK}
    | {symbol: f"$\\{command}$" for symbol, command in _SYMBOLS.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
        "²": r"\textsuperscript{2}",
        "\ufffd": "?",  # a byte that could not be read
    }
)


class Number(NamedTuple):
    value: float | None
    form: str = ".2f"
    margin: float | None = None  # half of its interval
    bold: bool = False
    shade: float = 0.0  # of its cell, from 0 to 1

    @property
    def text(self) -> str:
        return "–" if self.value is None else format(self.value, self.form).replace("-", "−")

    @property
    def margin_text(self) -> str:
        return "" if self.margin is None else f" ± {self.margin:{self.form.lstrip('+')}}"


Cell = str | Number
Rows = list[list[Cell]]


def shaded(share: float, form: str) -> Number:
    """A share in per cent, in a cell that is the darker the higher it is."""
    return Number(None) if pd.isna(share) else Number(100 * share, form, shade=share)


class Table(NamedTuple):
    name: str  # of its files
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""  # in place of the caption, in a terminal

    @property
    def is_numeric(self) -> list[bool]:
        return [any(isinstance(cell, Number) for cell in c) for c in zip(*self.rows, strict=True)]

    def csv(self) -> str:
        """Numbers at full precision, each margin in a column after its mean."""
        columns = []
        for title, *cells in zip(self.header, *self.rows, strict=True):
            values = [cell.value if isinstance(cell, Number) else cell for cell in cells]
            margins = [cell.margin if isinstance(cell, Number) else None for cell in cells]
            columns.append(pd.Series(values, name=title, dtype=object))
            if any(margin is not None for margin in margins):
                columns.append(pd.Series(margins, name=f"{title} margin"))
        return to_csv(pd.concat(columns, axis=1))

    def latex(self) -> str:
        """Floats that need the packages booktabs and graphicx: one, unless it would fill a page."""
        starts = range(0, max(len(self.rows), 1), PAGE_ROWS)
        first = rf"\caption{{{_in_latex(self.caption)}}}\label{{tab:{self.name}}}"
        later = rf"\caption{{Table~\ref{{tab:{self.name}}}, continued.}}"
        return "".join(
            self._latex_float(later if start else first, self.rows[start : start + PAGE_ROWS])
            for start in starts
        )

    def _latex_float(self, caption: str, rows: Sequence[Sequence[Cell]]) -> str:
        """It shrinks to fit the line."""
        lines = [" & ".join(map(_in_latex, row)) + r" \\" for row in (self.header, *rows)]
        alignment = "".join("r" if is_numeric else "l" for is_numeric in self.is_numeric)
        columns = zip(self.header, *self.rows, strict=True)
        characters = sum(2 + max(len(_as_text(cell)) for cell in column) for column in columns)
        environment = "table*" if characters > COLUMN_CHARACTERS else "table"
        return "\n".join(
            [
                rf"\begin{{{environment}}}\centering",
                caption + r"\smallskip",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{alignment}}}",
                *(r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"),
                r"\end{tabular}}",
                f"\\end{{{environment}}}\n",
            ]
        )


def to_csv(frame: pd.DataFrame) -> str:
    """With no cell that a spreadsheet would run as a formula."""

    def as_text(cell: object) -> object:
        return for_spreadsheets(pa.array([cell]))[0].as_py() if isinstance(cell, str) else cell

    safe = frame.astype(object).map(as_text).rename(columns=as_text)
    return safe.to_csv(index=False, lineterminator="\n")


def _as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text + cell.margin_text


def _in_latex(cell: Cell) -> str:
    text = printable(_as_text(cell)).translate(_LATEX).replace("--", "-{}-")
    return rf"\textbf{{{text}}}" if isinstance(cell, Number) and cell.bold else text
