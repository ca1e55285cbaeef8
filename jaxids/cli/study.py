"""`jaxids study`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from jaxids.cli import options
from jaxids.cli.output import fail, note, percent, print_json, print_table, say
from jaxids.cli.train import INTERRUPTED
from jaxids.errors import InputError

if TYPE_CHECKING:
    from jaxids.studies.results import Results, StoredRun


def study(
    name: Annotated[
        str, typer.Argument(metavar="NAME|FILE", help="A study from `jaxids list`, or a TOML file.")
    ],
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder of results; the same command resumes.")
    ],
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA]...", help="One dataset, in place of the study's own."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Few seeds, rows and evaluations, to see that it runs.")
    ] = False,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use the seeds 0 to N − 1.")
    ] = None,
    share: Annotated[
        str, typer.Option(metavar="K/N", help="Do the K-th of N parts, as one of N workers.")
    ] = "1/1",
    label: options.Label = None,
    normal: options.Normal = None,
    as_json: options.Json = False,
) -> None:
    """Compare methods over paired seeds, and write a report."""
    if not (numbers := re.fullmatch(r"(\d+)/(\d+)", share)):
        raise InputError(f"--share takes K/N, such as 2/8; got {share!r}")
    import jaxids
    from jaxids.studies import load_study, run_study, write_report

    jaxids.cache_compilations()
    plan = load_study(name, data or (), quick=quick, seeds=seeds, label=label, normal=normal)

    def finished(record: "StoredRun", done: int, total: int) -> None:
        run = ", ".join(filter(None, [record.data, f"seed {record.seed}", record.fold]))
        result, metric = f"failed: {record.error}", plan.question.metric
        if outcome := record.outcome:
            result = f"{metric} {percent(outcome.value(metric))} in {outcome.seconds:.1f} s"
        note(f"[{done}/{total}] {run}: {record.method}: {result}")

    try:
        results = run_study(plan, out, (int(numbers[1]), int(numbers[2])), finished)
    except KeyboardInterrupt:
        note(f"interrupted; the finished runs are in {out}, and the same command resumes")
        raise typer.Exit(INTERRUPTED) from None
    for about in results.data:
        for text in about.notes:
            note(text)
    if results.missing:
        note(f"{results.missing:,} runs are left to other workers; the last writes the report")
    page = None if results.missing else str(write_report(results, out))
    if as_json:
        print_json(_summary(results) | {"report": page})
    elif page:
        _print(results)
        say(f"The report is {page}")
    if results.failed:
        fail(f"{len(results.failed):,} runs failed; the same command tries them again")


def _print(results: "Results") -> None:
    from jaxids.studies.report import conclusions, tables

    for comparison in results.comparisons:
        for sentence in conclusions.findings(comparison):
            say(sentence)
        if comparison.outcomes:
            table = tables.results(comparison)
            rows = [
                [cell if isinstance(cell, str) else cell.text for cell in r] for r in table.rows
            ]
            print_table(table.header, rows)
        say()
    for caution in conclusions.cautions(results):
        say(caution)


def _summary(results: "Results") -> dict:
    import json

    from jaxids.studies.report import conclusions

    comparisons = [] if results.missing else results.comparisons
    return {
        "conclusion": [text for one in comparisons for text in conclusions.findings(one)],
        "cautions": conclusions.cautions(results) if comparisons else [],
        "tests": {
            one.about.name: {
                method: test._asdict() | {"estimate": test.estimate._asdict()}
                for method, test in one.tests.items()
            }
            for one in comparisons
        },
        "runs": json.loads(results.frame().to_json(orient="records", double_precision=15)),
        "failed": len(results.failed),
        "missing": results.missing,
    }
