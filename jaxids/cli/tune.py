"""`jaxids tune`."""

import hashlib
import os
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxids.atomic import check_writable, writing_file
from jaxids.cli import options, signals
from jaxids.cli.output import note, note_left_out, print_json, print_table, say
from jaxids.cli.train import checkpoints_beside
from jaxids.errors import InputError, choose

if TYPE_CHECKING:
    from jaxids.problems.black_box import Trial
    from jaxids.tuning.result import Tuned

FACTS = "metric", "resumed", "training_rows", "validation_rows", "interrupted"
LONGEST_CONFIG = 1 << 20  # characters


def tune(
    data: options.Data,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The TOML file for the best config. The same command resumes the search.",
        ),
    ],
    config: options.ConfigName = "default",
    space: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES|FILE",
            help="A setting to search, with a list as in model.hidden=16,32,64 or a range as in "
            "optimizer.rate=log:0.001..0.1; or a TOML file of those. A range is real, log, whole "
            "or whole-log. May be repeated. By default the config's sizes and rates.",
        ),
    ] = None,
    trials: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="How many configs to train. The first is the untuned one."
        ),
    ] = 30,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="What to improve, such as auc or macro_f1.")
    ] = "f1",
    optimizer: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The optimizer that chooses the trials, from `jaxids list`. "
            "By default differential_evolution.",
        ),
    ] = None,
    optimizer_settings: Annotated[
        list[str] | None,
        typer.Option(
            "--optimizer-set",
            metavar="KEY=VALUE",
            help="Change a setting of that optimizer, such as population=12. May be repeated.",
        ),
    ] = None,
    settings: options.Settings = None,
    validation: Annotated[
        float,
        typer.Option(
            metavar="SHARE", help="The share of the training rows that trials are measured on."
        ),
    ] = 0.2,
    rows: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Use a sample of this many training rows."),
    ] = None,
    all_rows: Annotated[
        bool,
        typer.Option(
            "--all-rows", help="Set no test rows aside, because you have a test file of your own."
        ),
    ] = False,
    label: options.Label = None,
    normal: options.Normal = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Search for a config's best settings, and write that config.

    Each trial trains with one choice of settings, and is measured on validation rows: training rows
    that are set aside for this. No trial sees the rows that `jaxids train` will test on.
    """
    import jaxids
    from jaxids.config.loading import nested, parse_settings
    from jaxids.data import official_test
    from jaxids.data.summary import describe_columns
    from jaxids.detector.training import settled, without_dropped
    from jaxids.tuning.search import default_search, small_search
    from jaxids.tuning.space import space_for
    from jaxids.tuning.validation import MEASURES
    from jaxids.workers import Workers, compute_as_a_worker

    jaxids.cache_compilations()
    compute_as_a_worker()
    # More trials or workers go on with the same search. Any other change makes a new one.
    search = repr([data, config, space, metric, optimizer, optimizer_settings, settings])
    search += repr([validation, rows, all_rows, label, normal, seed])
    check_writable(out.parent, overwrite=True)
    _check_replaceable(out, search, overwrite)
    chosen = settled(config, parse_settings(settings or []), None)
    searched = space_for(chosen, _joined(space) if space else None)
    choose("metric", metric, MEASURES)
    stated = nested(parse_settings(optimizer_settings or [], "--optimizer-set", "population=12"))
    if optimizer:
        stated["name"] = optimizer
    searcher = small_search(stated) if stated else None
    first = searcher or default_search(0)

    with Workers(workers, cluster) as team:
        team.fork(min(trials, max(first.population, first.evaluations)))
        flows = jaxids.read(data, label=label, normal=normal, keep=chosen.data.identifiers)
        note_left_out(flows)
        for line in describe_columns(without_dropped(flows, chosen)):
            note(line)
        tuned = jaxids.tune(
            flows,
            chosen,
            searched.dimensions,
            trials=trials,
            metric=metric,
            optimizer=searcher,
            seed=seed,
            validation=validation,
            rows=rows,
            spare_test_rows=not (all_rows or official_test(data)),
            workers=team,
            checkpoints=checkpoints_beside(out),
            watch=partial(_note_trial, metric, trials),
        )
    with signals.uninterrupted():
        _check_replaceable(out, search, overwrite)  # it may have been edited meanwhile
        with writing_file(out) as draft:
            draft.write_text(_signed(tuned.toml(), search), encoding="utf-8")
    needs_test_file = all_rows and not official_test(data)
    same_rows = {"--label": label, "--normal": normal, "--seed": seed or None}
    _print(tuned, out, _train_command(data, out, same_rows, needs_test_file), as_json)
    if tuned.interrupted:
        folder = checkpoints_beside(out)
        note(f"interrupted; the finished trials are in {folder}, and the same command resumes")
        raise typer.Exit(signals.INTERRUPTED)


def _joined(parts: list[str]) -> dict[str, Any]:
    """One space from files and KEY=VALUES pairs, of which the later win."""
    from jaxids.config.loading import parse_settings
    from jaxids.tuning.space import written

    space: dict[str, Any] = {}
    for part in parts:
        if os.path.isfile(part):  # noqa: PTH113, as Path refuses a long name
            space |= written(part)
        elif all(part.partition("=")):
            space |= parse_settings([part])
        else:
            raise InputError(
                f"--space takes a file or KEY=VALUES, such as model.hidden=16,32; got {part!r}"
            )
    return space


def _train_command(data: list[str], out: Path, given: dict[str, Any], needs_test_file: bool) -> str:
    """What tests the config on rows that no trial has seen. At another seed it would not."""
    words = ["jaxids", "train", *data, "--config", str(out)]
    for option, value in given.items():
        if value is not None:
            words += [option, str(value)]
    if needs_test_file:
        words += ["--test", "FILE"]
    return shlex.join([*words, "--out", "DIR"])


def _signed(text: str, search: str) -> str:
    """A first line by which the same command knows its own file, unless that has been edited."""
    digest = hashlib.sha256(f"{search}{text}".encode(errors="replace")).hexdigest()[:16]
    return f"# Written by jaxids tune, {digest}\n{text}"


def _check_replaceable(out: Path, search: str, overwrite: bool) -> None:
    # Any other name could be that of the data, or be taken for a shipped config's by `train`.
    if out.suffix != ".toml" or out.is_dir():
        raise InputError(f"--out takes a TOML file, such as tuned.toml; got {out}")
    if out.exists() and not overwrite:
        with out.open(encoding="utf-8", errors="replace") as file:
            text = file.read(LONGEST_CONFIG)
        if text != _signed(text.partition("\n")[2], search):
            raise InputError(f"{out} already exists; choose another name, or ask for --overwrite")


def _note_trial(metric: str, trials: int, number: int, trial: Trial) -> None:
    from jaxids.tuning.validation import MEASURES

    tried = " ".join(f"{name}={_text(value)}" for name, value in trial.settings.items())
    outcome = (
        f"failed: {trial.error}"
        if trial.error
        else f"{metric} {MEASURES[metric].text(trial.value)}"
    )
    note(f"[{number}/{trials}] {tried}: {outcome}")


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _print(tuned: Tuned, out: Path, train: str, as_json: bool) -> None:
    from jaxids.scorers import scorer_for

    if as_json:
        return print_json(
            {fact: getattr(tuned, fact) for fact in FACTS}
            | {"best": tuned.best._asdict(), "untuned": tuned.untuned._asdict()}
            | {"trials": [trial._asdict() for trial in tuned.trials], "config": str(out)}
        )
    if tuned.resumed:
        note(f"{tuned.resumed:,} finished trials were taken from {checkpoints_beside(out)}")
    say(f"Tuned {tuned.config.name}: {tuned.summary}.")
    untuned, best = tuned.untuned.settings, tuned.best.settings
    lines = ((name, _text(untuned[name]), _text(best[name])) for name in best)
    print_table(("setting", "untuned", "tuned"), lines)
    say()
    say(
        f"Trials trained on {tuned.training_rows:,} rows, and the best was picked on "
        f"{tuned.validation_rows:,} others, which flatters it."
    )
    if scorer_for(tuned.config).can_be_saved:
        say("This measures it on rows that no trial has seen:")
        say(f"  {train}")
    else:
        say(f"Measure {out} on test rows in a study, or through jaxids.train in Python.")
