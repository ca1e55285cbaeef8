"""`jaxids train`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxids.cli import cluster, options
from jaxids.cli.evaluate import print_metrics
from jaxids.cli.output import note, note_left_out, print_json, say
from jaxids.cli.report import check_report, write_report

if TYPE_CHECKING:
    from jaxids.config.schema import Config
    from jaxids.data import Flows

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
    seed: options.Seed = 0,
    checkpoints: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep progress here; the same command then resumes."),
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
    from jaxids.config.loading import load_config, parse_settings
    from jaxids.data import official_test
    from jaxids.detector.calibration import check_rate

    check_writable(out, overwrite)
    check_report(report, overwrite)
    check_rate(far)
    chosen = load_config(config, parse_settings(settings or []) | ({"far": far} if far else {}))
    guard: AbstractContextManager = nullcontext()
    if distributed or coordinator or share:
        checkpoints = checkpoints or out.with_name(f"{out.name}.checkpoints")
        cluster.join(coordinator, options.parse_share(share) if share else None)
        guard = cluster.ending_if_a_process_is_lost(checkpoints)
    naming = {"label": label, "normal": normal}
    flows = jaxids.read(data, **naming, all_normal=all_normal, keep=chosen.data.identifiers)
    note_left_out(flows)
    test_flows = None
    if source := test or official_test(data):
        test_flows = jaxids.read(source, **naming, schema=flows.schema)
        note_left_out(test_flows)
        test_flows = test_flows.labelled()
    with guard:
        train_and_report(
            flows, test_flows, chosen, seed, out, overwrite, as_json, checkpoints, report
        )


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
    **about: Any,
) -> None:
    """`about` joins the JSON result."""
    import msgspec

    import jaxids
    from jaxids.cli.progress import watching
    from jaxids.detector.training import hold_out

    jaxids.cache_compilations()
    if test is None:
        flows, test = hold_out(flows, config, seed)
        note(f"holding out {len(test):,} rows to test on")
    with watching() as watch:
        detector = jaxids.train(flows, config, seed, watch=watch, checkpoints=checkpoints)
    cluster.leave_unless_first()
    run = detector.run
    for text in run.notes:
        note(text)
    if out:
        detector.save(out, overwrite)
        note(f"saved {'the best so far' if run.interrupted else 'the detector'} to {out}")
    metrics = detector.evaluate(test)
    if as_json:
        facts = ("train_loss", "evaluations", "seconds", "rows", "seed", "device", "interrupted")
        print_json(
            {"metrics": metrics, "features": detector.features, "threshold": detector.threshold}
            | {"config": config.name, "model": detector.config.model}
            | {"calibration": msgspec.to_builtins(detector.calibration)}
            | {fact: getattr(run, fact) for fact in facts}
            | about
        )
    else:
        say(f"Trained {config.name} on {run.rows:,} flows and {len(detector.features)} features.")
        say(
            f"Training loss ({config.training.loss}) {run.train_loss:.4f} after "
            f"{run.evaluations:,} evaluations, in {run.seconds:.1f} s on {run.device}."
        )
        if detector.calibration:
            say(detector.calibration)
        print_metrics(metrics, detector.threshold)
    if report:
        write_report(report, detector, test, about.get("simulated", False))
    if run.interrupted:
        raise typer.Exit(INTERRUPTED)
