"""`jaxids inspect`."""

from typing import Any

from jaxids.cli import options
from jaxids.cli.output import percent, print_json, print_table, say

SHORTCUTS_SHOWN = 10


def inspect(
    data: options.Data,
    label: options.Label = None,
    normal: options.Normal = None,
    all_normal: options.AllNormal = False,
    as_json: options.Json = False,
) -> None:
    """Show how files are read, before you train on them.

    It names their format, the columns that become features, the labels, any lines that are skipped,
    and the columns that would give the label away.
    """
    from jaxids.data import read
    from jaxids.data.summary import describe_columns, summarise

    flows = read(data, label=label, normal=normal, all_normal=all_normal)
    summary = summarise(flows)
    if as_json:
        return print_json(summary)
    _print_columns(summary)
    if flows.labels is None:
        say()
        say(f"Unlabelled: {flows.unlabelled_because}. To train, use --label or --all-normal.")
    else:
        _print_classes(summary)
    say()
    for line in describe_columns(flows):
        say(line)
    say(f"Layout: {summary['meter']}.")
    say(
        f"{len(flows):,} flows with {len(flows.features)} features. "
        f"Duplicates: {summary['duplicates']:,}. Skipped lines: {summary['skipped']:,}."
    )
    for skipped in flows.skipped:
        say(skipped)


def _print_columns(summary: dict[str, Any]) -> None:
    def row(name: str, role: str) -> tuple[str, ...]:
        odd = summary["not_finite"].get(name)
        use = "feature" if name in summary["features"] else "carried"
        return name or "(no name)", use, role, f"{odd:,}" if odd else ""

    rows = [row(name, role) for name, role in summary["roles"].items()]
    print_table(("column", "use", "role", "unset or infinite"), rows, text=3)


def _print_classes(summary: dict[str, Any]) -> None:
    counts = summary["labels"] | ({"(not known)": n} if (n := summary["unlabelled"]) else {})
    print_table(("label", "flows"), ((name, f"{count:,}") for name, count in counts.items()))
    if summary["families"] != summary["labels"]:
        print_table(("family", "flows"), ((f, f"{n:,}") for f, n in summary["families"].items()))
    if shortcuts := list(summary["shortcuts"].items()):
        rows = ((name, percent(score)) for name, score in shortcuts[:SHORTCUTS_SHOWN])
        print_table(("one column alone", "balanced accuracy"), rows)
    if others := shortcuts[SHORTCUTS_SHOWN:]:
        say("then " + ", ".join(f"{name} {score:.0%}" for name, score in others))
