"""`jaxids train`."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxids.cli import cluster, options, signals
from jaxids.cli.evaluate import print_metrics
from jaxids.cli.findings import Allow, Zone
from jaxids.cli.output import note, note_left_out, print_json, say
from jaxids.cli.report import check_report, write_report

if TYPE_CHECKING:
    from jaxids.config.schema import Config
    from jaxids.data import Flows
    from jaxids.detector.detector import Detector
    from jaxids.scorers import Stages

INTERRUPTED = 130  # the exit status of a command that Ctrl-C ended


def train(
    data: options.Data,
    out: options.Out,
    config: options.ConfigName = "default",
    settings: options.Settings = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Test rows; without them, some rows are held out."),
    ] = None,
    far: options.Far = None,
    label: options.Label = None,
    normal: options.Normal = None,
    all_normal: options.AllNormal = False,
    allow: Allow = None,
    zone: Zone = None,
    seed: options.Seed = 0,
    checkpoints: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save progress here as it goes, to survive a kill."),
    ] = None,
    distributed: Annotated[
        bool, typer.Option("--distributed", help="Be one process of a Slurm or MPI job.")
    ] = False,
    coordinator: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Or join a run whose first process listens here,"),
    ] = None,
    share: Annotated[str | None, typer.Option(metavar="K/N", help="as process K of N.")] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train a detector, test it and save it."""
    import jaxids
    from jaxids.atomic import check_writable
    from jaxids.behaviour.allow import AllowList
    from jaxids.config.loading import parse_settings
    from jaxids.data import official_test
    from jaxids.data.summary import describe_columns
    from jaxids.detector.storage import is_unfinished
    from jaxids.detector.training import settled, without_dropped

    # The same command goes on from where it was interrupted, and replaces what it saved then.
    is_resuming = is_unfinished(out) and (checkpoints or beside(out)).exists()
    check_writable(out, overwrite or is_resuming)
    check_report(report, overwrite)
    guard: AbstractContextManager = nullcontext()
    if distributed or coordinator or share:
        checkpoints = checkpoints or beside(out)
        cluster.join(coordinator, options.parse_share(share) if share else None)
        guard = cluster.ending_if_a_process_is_lost(checkpoints)
    if checkpoints:
        check_writable(checkpoints, overwrite=True)
    chosen = settled(config, parse_settings(settings or []), far)
    naming = {"label": label, "normal": normal, "zone": zone}
    allowed = AllowList(allow or ())
    flows = jaxids.read(data, **naming, all_normal=all_normal, keep=chosen.data.identifiers)
    note_left_out(flows)
    for line in describe_columns(without_dropped(flows, chosen)):
        note(line)
    test_flows = None
    if source := test or official_test(data):
        test_flows = jaxids.read(source, **naming, schema=without_dropped(flows, chosen).schema)
        note_left_out(test_flows)
        test_flows.labelled()  # refuses a file without labels now, and not after training
    with guard:
        train_and_report(
            flows,
            test_flows,
            chosen,
            seed,
            out,
            overwrite or is_resuming,
            as_json,
            checkpoints,
            report,
            allowed.lines,
        )


def beside(out: Path) -> Path:
    """The folder for the progress of a run that names none."""
    return out.absolute().with_name(f"{out.absolute().name}.checkpoints")


def train_and_report(
    flows: "Flows",
    test: "Flows | None",
    config: "Config",
    seed: int,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
    checkpoints: Path | None = None,
    report: Path | None = None,
    allow: Iterable[str] = (),
    **about: Any,
) -> "Detector":
    """Train, save, test and print. `about` joins the JSON result."""
    import jaxids
    from jaxids.behaviour.allow import AllowList
    from jaxids.cli.progress import watching
    from jaxids.detector.training import Trainer
    from jaxids.scorers import Stages

    jaxids.cache_compilations()
    with watching() as watch:
        stages = Stages(watch, checkpoints or (out and beside(out)), temporary=not checkpoints)
        trainer = Trainer(flows, config, seed, stages)
        with _keeping_progress(stages):
            if test is None:
                final, tested, test = trainer.train_and_hold_out()
            else:
                final = tested = trainer.train(trainer.flows)
            cluster.leave_unless_first()
            detector = trainer.with_habits(final, AllowList(allow))
            if out:
                _save(detector, out, overwrite)
    if tested is not final:
        note("the test rows held recurring flows, so the detector was trained again on all rows")
    for text in detector.run.notes:
        note(text)
    _print(detector, tested.evaluate(test), as_json, about)
    if detector.run.interrupted:
        raise typer.Exit(INTERRUPTED)
    if report:
        write_report(report, tested, test, about.get("simulated", False))
    return detector


@contextmanager
def _keeping_progress(stages: "Stages") -> Iterator[None]:
    """Progress is kept after Ctrl-C or a failure to save, and discarded once the run is saved."""
    try:
        yield
    except (KeyboardInterrupt, OSError):
        stages.interrupted = True
        raise
    finally:
        if stages.interrupted:
            with signals.uninterrupted(), suppress(OSError):
                if stages.save():
                    note(f"progress is kept in {stages.folder}, and the same command resumes")
    if not stages.interrupted:
        stages.discard()


def _save(detector: "Detector", out: Path, overwrite: bool) -> None:
    from jaxids.detector.storage import INDEX, is_unfinished

    if detector.run.interrupted and (out / INDEX).exists() and not is_unfinished(out):
        return note(f"the finished detector in {out} stays, as this one is only part-trained")
    with signals.uninterrupted():
        detector.save(out, overwrite)
    note(f"saved {'the best so far' if detector.run.interrupted else 'the detector'} to {out}")


def _print(detector: "Detector", metrics: dict[str, Any], as_json: bool, about: dict) -> None:
    import msgspec

    run, config = detector.run, detector.config
    if as_json:
        facts = (
            "train_loss",
            "loss",
            "evaluations",
            "seconds",
            "rows",
            "seed",
            "device",
            "interrupted",
        )
        return print_json(
            {"metrics": metrics, "features": detector.features, "threshold": detector.threshold}
            | {"config": config.name, "model": config.model}
            | {"calibration": msgspec.to_builtins(detector.calibration)}
            | {fact: getattr(run, fact) for fact in facts}
            | about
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
