"""`jaxids evaluate`."""

from jaxids.cli import options
from jaxids.cli.metrics import print_metrics
from jaxids.cli.output import note, note_left_out, print_json
from jaxids.cli.report import check_report, write_report


def evaluate(
    detector: options.DetectorFolder,
    data: options.Data,
    label: options.Label = None,
    normal: options.Normal = None,
    all_normal: options.AllNormal = False,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Test a saved detector on labelled flows.

    For a dataset that has an official test file, its name means that file.
    """
    import jaxids
    from jaxids.data import official_test

    check_report(report, overwrite)
    jaxids.cache_compilations()
    loaded = jaxids.load(detector)
    if test := official_test(data):
        note(f"evaluating on {test}")
    flows = jaxids.read(
        test or data, schema=loaded.schema, label=label, normal=normal, all_normal=all_normal
    )
    note_left_out(flows)
    metrics = loaded.evaluate(flows)
    if as_json:
        print_json({"metrics": metrics, "threshold": loaded.threshold})
    else:
        print_metrics(metrics, loaded.threshold)
    if report:
        write_report(report, loaded, flows)
