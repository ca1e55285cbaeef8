"""`jaxids evaluate`, and the metrics as every command shows them."""

from typing import Any

from jaxids.cli import options
from jaxids.cli.output import note, note_left_out, percent, print_json, print_table, say
from jaxids.cli.report import check_report, write_report

RATES = {
    "accuracy": "accuracy",
    "precision": "precision (PPV)",
    "recall": "recall (sensitivity)",
    "specificity": "specificity",
    "f1": "F1",
    "far": "false-alarm rate (FPR)",
    "fnr": "miss rate (FNR)",
    "auc": "area under ROC",
}
SEEN_AND_UNSEEN = {
    "recall_seen": "recall, attacks seen in training",
    "recall_unseen": "recall, unseen attacks",
}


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
    """Score a saved detector against labelled flows."""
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


def print_metrics(metrics: dict[str, Any], threshold: float) -> None:
    tp, fp, tn, fn = (metrics[count] for count in ("tp", "fp", "tn", "fn"))
    say(f"Tested on {tp + fp + tn + fn:,} flows at threshold {threshold:.4g}.")
    false_alarms = f"{fp:,} false alarms in {fp + tn:,} normal flows"
    if not tp + fn:
        return say(f"None is an attack. There were {false_alarms}: {percent(metrics['far'])}.")
    say(f"Caught {tp:,} of {tp + fn:,} attacks, with {false_alarms}.")
    titles = RATES | (SEEN_AND_UNSEEN if metrics["recall_unseen"] is not None else {})
    if "class_accuracy" in metrics:
        titles["class_accuracy"] = "accuracy of the class named"
    print_table(("metric", "value"), ((titles[key], percent(metrics[key])) for key in titles))
    if families := metrics["families"]:
        rows = ((name, f"{f['rows']:,}", percent(f["recall"])) for name, f in families.items())
        print_table(("family", "flows", "recall"), rows)
