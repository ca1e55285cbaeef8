"""`jaxids study`."""

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxids.cli import options
from jaxids.cli.machine import use_whole_machine
from jaxids.cli.output import fail, note, print_json, print_table, say
from jaxids.cli.signals import INTERRUPTED

if TYPE_CHECKING:
    from jaxids.studies.plan import Study
    from jaxids.studies.report.exports import Cell
    from jaxids.studies.results import About, Results, StoredRun
    from jaxids.workers import Workers


def study(
    name: Annotated[
        str, typer.Argument(metavar="NAME|FILE", help="A study from `jaxids list`, or a TOML file.")
    ],
    out: Annotated[
        str,
        typer.Option(
            metavar="DIR",
            help="The folder for the results and the report. The same command resumes from it.",
        ),
    ],
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="The files or the name of one dataset, to use in place of the study's own.",
        ),
    ] = None,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick", help="Use few seeds, few rows and short training, to see that it runs."
        ),
    ] = False,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use the seeds 0 to N − 1.")
    ] = None,
    share: Annotated[
        str,
        typer.Option(
            metavar="K/N",
            help="Do only the K-th of N parts of the runs, as one of N jobs with the same --out.",
        ),
    ] = "1/1",
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    vmap: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="How many runs of one network to train at once, with jax.vmap. "
            "By default 1, or up to 16 on a GPU or TPU.",
        ),
    ] = None,
    label: options.Label = None,
    normal: options.Normal = None,
    as_json: options.Json = False,
) -> None:
    """Compare methods over many seeds, and write a report.

    A study names some methods and datasets. Every method is trained and tested on the same splits
    of the data, one for each seed, and the report says which differences are significant.
    """
    part = options.parse_share(share)
    # As in a worker. OpenBLAS's threads would spin beside the imports, and again after each fork.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import sklearn.metrics  # noqa: F401  # here, so that no worker has to import it

    import jaxids
    from jaxids.studies import load_study
    from jaxids.workers import Workers, compute_as_a_worker

    jaxids.cache_compilations()
    compute_as_a_worker()
    plan = load_study(name, data or (), quick=quick, seeds=seeds, label=label, normal=normal)
    if plan.is_one_run:  # no other run must round as it does
        use_whole_machine()
    with Workers(workers, cluster) as team:
        team.fork(math.ceil(plan.fewest_runs / part[1]))
        try:
            results = _run(plan, out, part, team, vmap)
            page = None if results.missing else _write_report(results, out, team)
        except KeyboardInterrupt:
            note(f"interrupted; the finished runs are in {out}, and the same command resumes")
            raise typer.Exit(INTERRUPTED) from None
    if results.missing:
        note(f"{results.missing:,} runs are left to other jobs; the last writes the report")
    if as_json:
        print_json(_summary(results) | {"report": page})
    elif page:
        _print(results)
        say(f"The report is {page}")
    if results.failed:
        fail(f"{len(results.failed):,} runs failed; the same command tries them again")


def _run(
    plan: Study, folder: str, share: tuple[int, int], team: Workers, vmap: int | None
) -> Results:
    from jaxids.studies import run_study
    from jaxids.studies.statistics import too_few_seeds

    question = plan.question
    if caution := too_few_seeds(plan.seeds, plan.comparisons, question.level):
        note(caution)

    def started(datasets: list[About]) -> None:
        for about in datasets:
            for text in about.notes:
                note(f"{about.name}: {text}")

    def finished(record: StoredRun, done: int, total: int) -> None:
        run = ", ".join(filter(None, [record.data, f"seed {record.seed}", record.fold]))
        result = f"failed: {record.error}"
        if outcome := record.outcome:
            title = question.title_of(question.metric, outcome.is_many_class)
            value = question.measure.text(outcome.value(question.metric))
            result = f"{title} {value} in {outcome.seconds:.1f} s"
        note(f"[{done}/{total}] {run}: {record.method}: {result}")

    return run_study(plan, folder, share, finished, started, workers=team, vmap=vmap)


def _write_report(results: Results, folder: str, team: Workers) -> str:
    from jaxids.studies.report.page import PAGE, write_files

    paths = write_files(results, folder, team)
    for name, path in paths.items():
        if path != Path(folder, name):
            note(f"kept {Path(folder, name)}, which is not as jaxids wrote it; see {path.name}")
    return str(paths[PAGE])


def _print(results: Results) -> None:
    from jaxids.studies.report import conclusions, tables

    def text(cell: Cell) -> str:
        return cell if isinstance(cell, str) else cell.text

    for comparison in results.comparisons:
        for sentence in conclusions.on_dataset(comparison):
            say(sentence)
        for table in tables.results(comparison):
            if comparison.is_many_class:
                say()
                say(f"{table.title}:")
            print_table(table.header, [list(map(text, row)) for row in table.rows])
        say()
    for group in results.groups:
        for sentence in conclusions.across_datasets(group):
            say(sentence)
    for sentence in conclusions.cautions(results):
        say(sentence)


def _ranks(results: Results) -> dict | None:
    if (ranking := results.ranking) is None:
        return None
    return {
        "mean": ranking.mean_ranks.to_dict(),
        "statistic": ranking.statistic,
        "p": ranking.p,
        "critical_difference": ranking.critical_difference,
    }


def _summary(results: Results) -> dict:
    from jaxids.studies.report import conclusions

    comparisons = [] if results.missing else results.comparisons
    paragraphs = conclusions.findings(results) if comparisons else []
    ranks = {group.question.group: _ranks(group) for group in results.groups if comparisons}
    return {
        "conclusion": [text for paragraph in paragraphs for text in paragraph],
        "cautions": conclusions.cautions(results) if comparisons else [],
        "tests": {
            one.question.among(one.about.name): {
                method: test._asdict() | {"estimate": test.estimate._asdict()}
                for method, test in one.tests.items()
            }
            for one in comparisons
        },
        "ranks": ranks if results.question.groups else ranks.get(""),
        "runs": json.loads(results.frame().to_json(orient="records", double_precision=15)),
        "failed": len(results.failed),
        "missing": results.missing,
    }
