"""The report: one HTML page that needs no other file, and its tables and figures as files."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from jaxids.atomic import writing_file
from jaxids.data import Flows, splits
from jaxids.data.summary import describe_columns
from jaxids.detector.detector import Detector
from jaxids.detector.storage import versions
from jaxids.detector.training import name_of
from jaxids.errors import printable
from jaxids.studies.methods import grids
from jaxids.studies.outcome import Outcome, assess
from jaxids.studies.report import conclusions, figures, run_tables, tables, written
from jaxids.studies.report.drawing import Figure, Sketch, draw_all
from jaxids.studies.report.exports import Table, to_csv
from jaxids.studies.results import About, Comparison, Question, Results, StoredRun
from jaxids.workers import Workers

PAGE = "report.html"


Item = Table | Sketch | Figure


class Section(NamedTuple):
    title: str
    items: list[Item]


class Part(NamedTuple):
    """What the page says of one dataset, or of all of them together."""

    title: str
    about: About | None
    sections: list[Section]


def write_report(results: Results, folder: str | os.PathLike) -> Path:
    """Write report.html, runs.csv, tables/ (CSV and LaTeX) and figures/ (SVG and PDF).

    Only files that an earlier report wrote, and that nobody has edited, are replaced. Beside any
    other, such as an edited `results.tex`, the new one is written as `results.new.tex`.

    Args:
        results: from `run_study`.
        folder: where to write, usually the study's own.

    Returns:
        The path of the page.

    Example:
        >>> write_report(run_study(load_study("swarms.toml"), "swarms"), "swarms")
    """
    return write_files(results, folder)[PAGE]


def write_files(
    results: Results, folder: str | os.PathLike, workers: Workers | None = None
) -> dict[str, Path]:
    """As `write_report`, but gives the path that each file's usual name ended up with."""
    parts = _with_figures(_parts(results), workers or Workers(1), with_pdf=True)
    texts = {PAGE: _page(results, parts), "runs.csv": to_csv(results.frame())}
    pdfs = {}
    for item in (item for part in parts for section in part.sections for item in section.items):
        if isinstance(item, Table):
            texts[f"tables/{item.name}.csv"] = item.csv()
            texts[f"tables/{item.name}.tex"] = item.latex()
        elif isinstance(item, Figure) and item.pdf:
            texts[f"figures/{item.name}.svg"] = item.svg
            pdfs[f"figures/{item.name}.pdf"] = item.pdf
    files = {name: text.encode() for name, text in texts.items()} | pdfs
    return written.write_all(Path(folder), files)


def write_run_report(
    detector: Detector, test: Flows, path: str | os.PathLike, simulated: bool = False
) -> None:
    """The page alone, for one detector on the labelled rows of `test`."""
    name, run, test = detector.config.name, detector.run, test.labelled()
    data = "simulated flows" if simulated else name_of(list(test.files.unique()))
    protocol = f"tested on {len(test):,} flows, after training on {run.rows:,}"
    is_other_data = not simulated and run.data not in ("", data)
    about = About(
        name=data,
        protocol=protocol,
        hash=splits.content_hash(test),
        simulated=simulated,
        notes=[*describe_columns(test), *map(str, test.skipped)],
        trained_on=run.data if is_other_data else "",
        tested_on=data if is_other_data else "",
    )
    record = StoredRun(
        data=data,
        method=name,
        seed=run.seed,
        data_hash=about.hash,
        config=msgspec.to_builtins(detector.config),
        versions=versions(),
        outcome=assess(detector, test),
    )
    notes = []
    if run.interrupted:
        notes.append("Training was interrupted, and this is the best found until then.")
    question = Question(
        f"The detector “{name}” on {data}", detector.config.description, plotted=[name], notes=notes
    )
    results = Results(question, [about], [record])
    page = _page(results, _with_figures(_parts(results), Workers(1), with_pdf=False))
    with writing_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _parts(results: Results) -> list[Part]:
    """Where there are several groups or datasets, the names of files say whose they are."""
    parts = []
    for number, group in enumerate(results.groups, 1):
        prefix = _prefix(number, group.question.group) if results.question.groups else ""
        parts += _parts_of_group(group, prefix)
    return parts


def _prefix(number: int, name: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    return f"{number}-{slug}-"


def _parts_of_group(results: Results, group_prefix: str) -> list[Part]:
    parts, among = [], results.question.among
    ranks = [figures.critical_difference(results), tables.ranks(results)]
    if across := _sections({"Ranks": ranks}, group_prefix):
        parts.append(Part(among("Across the datasets"), None, across))
    for number, comparison in enumerate(results.comparisons, 1):
        about, prefix = comparison.about, group_prefix
        if len(results.data) > 1:
            prefix += _prefix(number, about.name)
        if outcome := comparison.only_outcome:
            items = _of_one_run(comparison, outcome)
        else:
            items = _of_many_runs(comparison) if comparison.outcomes else {}
        parts.append(Part(among(about.name), about, _sections(items, prefix)))
    return parts


def _with_figures(parts: list[Part], workers: Workers, with_pdf: bool) -> list[Part]:
    """The parts with their sketches drawn, less whatever then has nothing to show."""
    items = [item for part in parts for section in part.sections for item in section.items]
    drawn = draw_all([item for item in items if isinstance(item, Sketch)], workers, with_pdf)

    def finished(items: list[Item]) -> list[Item | None]:
        return [drawn[item.name] if isinstance(item, Sketch) else item for item in items]

    parts = [
        part._replace(sections=_sections({title: finished(own) for title, own in part.sections}))
        for part in parts
    ]
    return [part for part in parts if part.about or part.sections]


def _of_many_runs(comparison: Comparison) -> dict[str, Sequence[Item | None]]:
    return {
        "Results": [
            figures.overview(comparison),
            *tables.results(comparison),
            tables.tests(comparison),
        ],
        "Over time": [figures.windows(comparison)],
        "The paper's claims": [tables.claims(comparison)],
        "Convergence": [figures.convergence(comparison), tables.errors(comparison)],
        "Thresholds": [figures.curves(comparison), tables.further_results(comparison)],
        "Families": [
            figures.confusion(comparison),
            tables.by_class(comparison, "recall"),
            tables.by_class(comparison, "precision"),
            tables.confusion(comparison),
            tables.families(comparison),
        ],
        "Features": [
            figures.selection(comparison),
            figures.front(comparison),
            tables.features(comparison),
            tables.front(comparison),
        ],
        "Cost": [tables.costs(comparison)],
    }


def _of_one_run(comparison: Comparison, outcome: Outcome) -> dict[str, Sequence[Item | None]]:
    return {
        "Results": [run_tables.results(comparison, outcome)],
        "The paper's claims": [tables.claims(comparison)],
        "Convergence": [figures.convergence(comparison)],
        "Thresholds": [figures.curves(comparison)],
        "Families": [
            figures.confusion(comparison),
            run_tables.classes(outcome),
            run_tables.confusion(outcome),
            run_tables.families(comparison, outcome),
        ],
        "Features": [
            figures.selection(comparison),
            figures.front(comparison),
            run_tables.features(outcome),
            tables.front(comparison),
        ],
        "Cost": [tables.costs(comparison)],
    }


def _sections(items: dict[str, Sequence[Item | None]], prefix: str = "") -> list[Section]:
    """Those that have anything to show."""
    return [
        Section(title, [item._replace(name=prefix + item.name) for item in found if item])
        for title, found in items.items()
        if any(found)
    ]


def _page(results: Results, parts: list[Part]) -> str:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxids.studies.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    pages.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    outcomes = [record.outcome for record in results.records if record.outcome]
    return pages.get_template("page.html.jinja").render(
        question=results.question,
        findings=conclusions.findings(results),
        cautions=conclusions.cautions(results),
        parts=parts,
        datasets=results.data,
        runs=len(results.records),
        seeds=sorted({record.seed for record in results.records}),
        configs={record.method: grids.dotted(record.config) for record in results.records},
        features=outcomes[0].features if len(outcomes) == 1 else [],
        notes=list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)),
        devices=sorted({outcome.device for outcome in outcomes}),
        versions=list(dict.fromkeys(v for r in results.records for v in r.versions.items())),
    )
