"""`jaxids select`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxids.cli import options
from jaxids.cli.output import note, note_left_out, percent, print_json, print_table, say

if TYPE_CHECKING:
    from jaxids.selection import Selection

CURVE_POINTS = 10


def select(
    data: options.Data,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="How to choose: a selector from `jaxids list`.")
    ] = "ifmi",
    keep: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep at most this many columns.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a setting of the selector, such as whales=20 for woa-sa. May be repeated.",
        ),
    ] = None,
    families: Annotated[
        bool,
        typer.Option("--families", help="Choose columns that also tell the kinds of attack apart."),
    ] = False,
    label: options.Label = None,
    normal: options.Normal = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Choose the columns that best tell attacks from normal flows.

    The choice is then compared with all the columns, and with as many random ones, by the error of
    a nearest-neighbour classifier.
    """
    import jax
    import msgspec
    import numpy as np

    import jaxids
    from jaxids.cli.machine import use_whole_machine
    from jaxids.cli.progress import watching
    from jaxids.config.components import build, resolve
    from jaxids.config.loading import nested, parse_settings
    from jaxids.data.summary import describe_columns
    from jaxids.selection.wrapper import Neighbours

    use_whole_machine()
    stated = parse_settings(settings or [], example="keep=10")
    given = {key.removeprefix("select."): value for key, value in stated.items()}
    spec = resolve("selector", nested(given) | {"name": method} | ({"keep": keep} if keep else {}))
    selector = build("selector", spec)
    flows = jaxids.read(data, label=label, normal=normal)
    note_left_out(flows)
    for line in describe_columns(flows):
        note(line)
    flows = flows.labelled()
    assert flows.families is not None
    attack_classes = 1 + flows.families.codes.astype(int) if families else 1
    targets = np.where(flows.attack, attack_classes, 0)

    key = jax.random.key(seed)
    with watching() as watch:
        selection = selector(flows, targets, key, partial(watch, "selection"))
    # The same key gives the same validation rows that a wrapper searched on.
    judge = msgspec.convert(spec.get("neighbours", {}), Neighbours).judge(flows, targets, key)
    for text in judge.notes:
        note(text)
    verdict = judge.compare(selection.features, key)
    if as_json:
        found = {name: getattr(selection, name) for name in ("features", "scores", "evaluations")}
        course = {"history": selection.history, "front": msgspec.to_builtins(selection.front)}
        print_json({"method": method} | found | verdict | course)
    else:
        say(f"{method} kept {len(selection.features)} of {len(flows.features)} columns.")
        _print_selection(selection, verdict)


def _print_selection(selection: Selection, verdict: dict[str, Any]) -> None:
    print_table(("column", "score"), ((name, f"{s:.5f}") for name, s in selection.scores.items()))
    if history := selection.history:
        last = len(history) - 1
        steps = sorted({last * point // CURVE_POINTS for point in range(CURVE_POINTS + 1)})
        curve = ((f"{history[step][0]:,}", f"{history[step][1]:.5f}") for step in steps)
        print_table(("evaluations", "best fitness"), curve, text=0)
    if selection.front:
        _print_front(selection)
    by_random = verdict["fitness_random"]
    subsets = {
        "these columns": verdict["fitness"],
        "all columns": verdict["fitness_all"],
        f"as many random columns, best of {len(by_random)}": min(by_random),
        f"as many random columns, mean of {len(by_random)}": sum(by_random) / len(by_random),
    }
    print_table(("subset", "fitness"), ((name, f"{f:.5f}") for name, f in subsets.items()))
    say()
    say("Fitness is nearest-neighbour error plus a small price per column; lower is better.")
    say("The selector saw the rows it is measured on. `jaxids train` tests on other rows.")


def _print_front(selection: Selection) -> None:
    rows = (
        (
            "kept" if subset is selection.pick else "",
            subset.columns,
            *map(percent, (subset.error, subset.misses, subset.false_alarms)),
            ", ".join(subset.features),
        )
        for subset in selection.front
    )
    header = "front", "columns", "error", "misses", "false alarms", "features"
    print_table(header, rows, text=len(header))
