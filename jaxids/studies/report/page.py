"""The report: one HTML page that needs no other file, and its tables and figures as files."""

import base64
import json
import os
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from jaxids.atomic import writing_file
from jaxids.data import Flows
from jaxids.detector.detector import Detector
from jaxids.detector.storage import versions
from jaxids.errors import printable
from jaxids.studies.outcome import assess
from jaxids.studies.protocols import content_hash, name_of
from jaxids.studies.report import conclusions, figures, tables
from jaxids.studies.report.exports import Table, to_csv
from jaxids.studies.report.figures import Figure
from jaxids.studies.results import About, Comparison, Question, Results, StoredRun

PAGE = "report.html"


class Section(NamedTuple):
    title: str
    items: list[Table | Figure]


def write_report(results: Results, folder: str | os.PathLike) -> Path:
    """Write report.html, runs.csv, tables/ and figures/, and give the page's path."""
    parts = _parts(results)
    files = {PAGE: _page(results, parts), "runs.csv": to_csv(results.frame())}
    for item in (item for part in parts for section in part for item in section.items):
        if isinstance(item, Table):
            files |= {
                f"tables/{item.name}.csv": item.csv(),
                f"tables/{item.name}.tex": item.latex(),
            }
        else:
            files[f"figures/{item.name}.svg"] = item.svg
    for name, text in files.items():
        _write(Path(folder, name), text)
    return Path(folder, PAGE)


def write_run_report(
    detector: Detector, test: Flows, path: str | os.PathLike, simulated: bool = False
) -> None:
    """The page alone, for one detector on the labelled rows of `test`."""
    name, run, test = detector.config.name, detector.run, test.labelled()
    data = "simulated flows" if simulated else name_of(list(test.files.unique()))
    protocol = f"tested on {len(test):,} flows, after training on {run.rows:,}"
    about = About(data, protocol, content_hash(test), "", simulated, list(map(str, test.skipped)))
    record = StoredRun(
        data=data,
        method=name,
        seed=run.seed,
        data_hash=about.hash,
        config=msgspec.to_builtins(detector.config),
        versions=versions(),
        outcome=assess(detector, test),
    )
    notes = ["Training was interrupted, and this is the best found until then."] * run.interrupted
    question = Question(
        f"The detector “{name}” on {data}", detector.config.description, plotted=[name], notes=notes
    )
    results = Results(question, [about], [record])
    _write(Path(path), _page(results, _parts(results)))


def _sections(comparison: Comparison) -> list[Section]:
    if not comparison.outcomes:
        return []
    one = comparison.records[0].outcome if len(comparison.records) == 1 else None
    headline: list[Table | Figure | None] = (
        [tables.one_result(comparison, one)]
        if one
        else [figures.overview(comparison), tables.results(comparison), tables.tests(comparison)]
    )
    sections: dict[str, list[Table | Figure | None]] = {
        "Results": headline,
        "The paper's claims": [tables.claims(comparison)],
        "Convergence": [
            figures.convergence(comparison),
            None if one else tables.errors(comparison),
        ],
        "Thresholds": [figures.curves(comparison), figures.confusion(comparison)],
        "Families": [tables.one_families(comparison, one), tables.one_classes(one)]
        if one
        else [tables.families(comparison)],
        "Features": [
            figures.selection(comparison),
            tables.one_features(one) if one else tables.features(comparison),
        ],
        "Cost": [tables.costs(comparison)],
    }
    kept = {title: [item for item in items if item] for title, items in sections.items()}
    return [Section(title, items) for title, items in kept.items() if items]


def _parts(results: Results) -> list[list[Section]]:
    """Each dataset's sections. Where there are several, file names say whose they are."""
    parts = list(map(_sections, results.comparisons))
    for number, (about, part) in enumerate(zip(results.data, parts, strict=True), 1):
        slug = re.sub(r"[^a-z0-9]+", "-", about.name.lower())[:40].strip("-")
        prefix = f"{number}-{slug}-" * (len(parts) > 1)
        for section in part:
            section.items[:] = [item._replace(name=prefix + item.name) for item in section.items]
    return parts


def _page(results: Results, parts: list[list[Section]]) -> str:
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
    pages.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
    outcomes = [record.outcome for record in results.records if record.outcome]
    return pages.get_template("page.html.jinja").render(
        question=results.question,
        findings=list(map(conclusions.findings, results.comparisons)),
        cautions=conclusions.cautions(results),
        parts=list(zip(results.data, parts, strict=True)),
        runs=len(results.records),
        seeds=sorted({record.seed for record in results.records}),
        configs={record.method: record.config for record in results.records},
        features=outcomes[0].features if len(outcomes) == 1 else [],
        notes=list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)),
        devices=sorted({outcome.device for outcome in outcomes}),
        versions=list(dict.fromkeys(v for r in results.records for v in r.versions.items())),
    )


def _write(path: Path, text: str) -> None:
    with writing_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
