"""`jaxids train`."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxids.cli import options, signals
from jaxids.cli.distributed import ending_if_a_process_is_lost, join, leave_unless_first
from jaxids.cli.machine import use_whole_machine
from jaxids.cli.metrics import print_metrics
from jaxids.cli.output import note, note_left_out, print_json, say
from jaxids.cli.report import check_report, write_report
from jaxids.errors import InputError

if TYPE_CHECKING:
    from jaxids.behaviour.allow import AllowList
    from jaxids.config.schema import Config
    from jaxids.data import Flows
    from jaxids.detector.detector import Detector
    from jaxids.scorers import Stages

RUN_FACTS = "train_loss", "loss", "evaluations", "seconds", "rows", "seed", "device", "interrupted"


def train(
    data: options.Data,
    out: options.Out,
    config: options.ConfigName = "default",
    settings: options.Settings = None,
    test: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DATA",
            help="Flows to test on. By default a dataset's official test file, or else "
            "a part of DATA that is not trained on. May be repeated.",
        ),
    ] = None,
    far: options.Far = None,
    label: options.Label = None,
    normal: options.Normal = None,
    all_normal: options.AllNormal = False,
    allow: options.Allow = None,
    zone: options.Zone = None,
    seed: options.Seed = 0,
    checkpoints: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Save progress here every few seconds, so that even a killed run resumes.",
        ),
    ] = None,
    distributed: Annotated[
        bool,
        typer.Option(
            "--distributed", help="Train one network in all the processes of a Slurm or MPI job."
        ),
    ] = False,
    coordinator: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Train in several processes without Slurm or MPI: the address at which "
            "the first listens. Needs --share.",
        ),
    ] = None,
    share: Annotated[
        str | None, typer.Option(metavar="K/N", help="With --coordinator, be process K of N.")
    ] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train a detector, test it and save it.

    It learns from labelled flows, or with --all-normal from normal traffic alone. After Ctrl-C, the
    same command resumes.
    """
    import jaxids
    from jaxids.atomic import check_writable
    from jaxids.behaviour.allow import AllowList
    from jaxids.config.loading import parse_settings
    from jaxids.data import official_test
    from jaxids.data.summary import describe_columns
    from jaxids.detector.storage import is_unfinished
    from jaxids.detector.training import settled, without_dropped

    _check_places([*data, *(test or [])], out, checkpoints, report)
    progress = checkpoints or checkpoints_beside(out)
    # The same command goes on from where it was interrupted, and replaces what it saved then.
    overwrite_detector = overwrite or (is_unfinished(out) and progress.exists())
    check_writable(out, overwrite_detector)
    check_report(report, overwrite)
    use_whole_machine()
    guard: AbstractContextManager = nullcontext()
    if distributed or coordinator or share:
        checkpoints = progress
        join(coordinator, options.parse_share(share) if share else None)
        guard = ending_if_a_process_is_lost(checkpoints)
    if checkpoints:
        check_writable(checkpoints, overwrite=True)
    chosen = settled(config, parse_settings(settings or []), far)
    _check_can_be_saved(chosen)
    allowed = AllowList(allow or ())

    read = partial(jaxids.read, label=label, normal=normal, zone=zone)
    flows = read(data, all_normal=all_normal, keep=chosen.data.identifiers)
    note_left_out(flows)
    kept = without_dropped(flows, chosen)
    for line in describe_columns(kept):
        note(line)
    test_flows = None
    if source := test or official_test(data):
        test_flows = read(source, schema=kept.schema)
        if all_normal and test_flows.labels is None:
            test_flows = read(test_flows, all_normal=True)
        note_left_out(test_flows)
        test_flows.labelled()  # refuses a file without labels now, and not after training
    with guard:
        train_and_report(
            flows,
            chosen,
            seed,
            test=test_flows,
            out=out,
            overwrite=overwrite_detector,
            as_json=as_json,
            checkpoints=checkpoints,
            report=report,
            allow=allowed,
        )


def checkpoints_beside(out: Path) -> Path:
    """The folder for the progress of a run that names none."""
    return Path(f"{os.path.abspath(out)}.checkpoints")  # noqa: PTH100, as a link keeps its name


def _check_places(
    inputs: list[str], out: Path, checkpoints: Path | None, report: Path | None
) -> None:
    """Refuse outputs that would get in each other's way, or in that of an input."""
    if checkpoints and checkpoints.resolve().is_relative_to(out.resolve()):
        example = checkpoints_beside(out)
        raise InputError(f"--checkpoints needs a folder outside {out}, such as {example}")
    if report:
        for other in filter(None, (*inputs, out, checkpoints)):
            if Path(other).resolve().is_relative_to(report.resolve()):
                raise InputError(f"{report} is in use as {other}; give the report another name")


def _check_can_be_saved(config: Config) -> None:
    from jaxids.scorers import scorer_for

    if not scorer_for(config).can_be_saved:
        raise InputError(
            f"a detector of the config {config.name} cannot be saved, as its scorer does not learn "
            "arrays; use it in a study, or through jaxids.train in Python"
        )


def train_and_report(
    flows: Flows,
    config: Config,
    seed: int,
    *,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
    report: Path | None,
    test: Flows | None = None,
    checkpoints: Path | None = None,
    allow: AllowList | None = None,
    is_simulated: bool = False,
    more_json: dict[str, Any] | None = None,
) -> None:
    """Train, save, test and print. Without `test`, some of the flows are held out for it."""
    import jax

    from jaxids.cli.progress import watching
    from jaxids.detector.training import Trainer
    from jaxids.scorers import Stages

    if out:
        _check_can_be_saved(config)
    with watching() as watch:
        folder = checkpoints or (out and checkpoints_beside(out))
        stages = Stages(watch, folder, temporary=not checkpoints, count=watch.count)
        is_saved = out is not None and jax.process_index() == 0
        trainer = Trainer(flows, config, seed, stages, allow=allow, habits=is_saved)
        try:
            if test is None:
                detector, tested, test = trainer.train_and_hold_out()
            else:
                detector = tested = trainer.train()
            leave_unless_first()
        except KeyboardInterrupt, MemoryError, OSError:
            with signals.uninterrupted():
                _keep_progress(stages)
            raise
    if out:
        with signals.uninterrupted():
            _save_or_keep_progress(detector, out, overwrite, stages)
    if tested is not detector:
        note("the test rows held recurring flows, so the detector was trained again on all rows")
    for text in detector.run.notes:
        note(text)
    _print(detector, tested.evaluate(test), as_json, more_json or {})
    if detector.run.interrupted:
        raise typer.Exit(signals.INTERRUPTED)
    if report:
        write_report(report, tested, test, is_simulated)


def _save_or_keep_progress(detector: Detector, out: Path, overwrite: bool, stages: Stages) -> None:
    """Progress is discarded only once a finished detector is on the disk."""
    try:
        _save(detector, out, overwrite)
    except BaseException:
        _keep_progress(stages)
        raise
    if detector.run.interrupted:
        _keep_progress(stages)
    else:
        stages.discard()


def _keep_progress(stages: Stages) -> None:
    try:
        if stages.save():
            note(f"progress is kept in {stages.folder}, and the same command resumes")
    except OSError as error:
        note(f"progress could not be kept in {stages.folder}: {error.strerror}")


def _save(detector: Detector, out: Path, overwrite: bool) -> None:
    from jaxids.detector.storage import INDEX, is_unfinished

    if detector.run.interrupted and (out / INDEX).exists() and not is_unfinished(out):
        return note(f"the finished detector in {out} stays, as this one is only part-trained")
    detector.save(out, overwrite)
    note(f"saved {'the best so far' if detector.run.interrupted else 'the detector'} to {out}")


def _print(detector: Detector, metrics: dict[str, Any], as_json: bool, more_json: dict) -> None:
    import msgspec

    run, config = detector.run, detector.config
    if as_json:
        return print_json(
            {"metrics": metrics, "features": detector.features, "threshold": detector.threshold}
            | {"config": config.name, "model": config.model}
            | {"calibration": msgspec.to_builtins(detector.calibration)}
            | {fact: getattr(run, fact) for fact in RUN_FACTS}
            | more_json
        )
    say(f"Trained {config.name} on {run.rows:,} flows and {len(detector.features)} features.")
    if run.train_loss is not None:
        say(
            f"Training loss ({run.loss}) {run.train_loss:.4f} after {run.evaluations:,} "
            f"evaluations, in {run.seconds:.1f} s on {run.device}."
        )
    if detector.calibration:
        say(detector.calibration)
    print_metrics(metrics, detector.threshold)
