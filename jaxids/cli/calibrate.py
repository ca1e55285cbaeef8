"""`jaxids calibrate`."""

from typing import Annotated

from typer import Option

from jaxids.cli import options
from jaxids.cli.output import note, note_left_out, print_json, say


def calibrate(
    detector: options.DetectorFolder,
    data: options.Data,
    out: options.Out,
    far: options.Far = None,
    label: options.Label = None,
    normal: options.Normal = None,
    all_normal: options.AllNormal = False,
    zone: options.Zone = None,
    keep_all: Annotated[
        bool,
        Option(
            "--keep-all",
            help="Keep flows that look like a burst or a scan, which are otherwise left out.",
        ),
    ] = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Set a detector's threshold on your own normal traffic.

    The threshold is the score above which a flow raises an alert. Nothing is trained again, and
    without --far the detector keeps its false-alarm rate, or gets 0.01 if it had none. Flows
    without labels are taken as normal.
    """
    import msgspec

    import jaxids
    from jaxids.atomic import check_writable
    from jaxids.detector.calibration import check_rate

    check_writable(out, overwrite)
    check_rate(far)
    jaxids.cache_compilations()
    before = jaxids.load(detector)
    flows = jaxids.read(
        data, schema=before.schema, label=label, normal=normal, all_normal=all_normal, zone=zone
    )
    note_left_out(flows)
    after = before.calibrate(flows, far, keep_all=keep_all)
    assert after.calibration
    if flows.labels is None:
        note("these flows have no labels, so all are taken as normal")
    elif attacks := int(flows.attack.sum()):
        note(f"left out {attacks:,} rows that are labelled as attacks")
    for text in (*after.calibration.notes, *after.calibration.shortfall()):
        note(text)
    after.save(out, overwrite)
    note(f"saved the detector to {out}")
    if as_json:
        print_json(
            {"threshold": after.threshold, "previous_threshold": before.threshold}
            | {"calibration": msgspec.to_builtins(after.calibration)}
        )
    else:
        say(f"The threshold moves from {before.threshold:.4g} to {after.threshold:.4g}.")
        say(after.calibration)
