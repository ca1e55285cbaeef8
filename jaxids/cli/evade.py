"""`jaxids evade`."""

from typing import Annotated

from typer import Option

from jaxids.cli import options
from jaxids.cli.output import note, note_left_out, percent, print_json, print_table, say
from jaxids.errors import InputError

SEARCHES: dict[str, dict] = {
    "gradient": {"name": "gradient", "rate": 0.1},
    "swarm": {"name": "bee_colony"},
}


def evade(
    detector: options.DetectorFolder,
    data: options.Data,
    add: Annotated[
        list[str],
        Option(
            metavar="COLUMN=MOST",
            help="The attacker may add up to MOST to this column, such as duration=10. "
            "May be repeated.",
        ),
    ],
    evaluations: Annotated[
        int, Option(min=30, metavar="N", help="How many changes each search tries on each flow.")
    ] = 200,
    rows: Annotated[
        int, Option(min=1, metavar="N", help="Use a sample of at most this many attacks.")
    ] = 5000,
    label: options.Label = None,
    normal: options.Normal = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Measure how many attacks padding or delay can hide.

    Each labelled attack is changed, within the limits of --add, to lower its score: once by
    gradient descent and once by a swarm. The table gives the recall, which is the share of attacks
    that are still caught, after no search, after each, and after both.
    """
    import jaxids
    from jaxids.config.loading import parse_settings
    from jaxids.data import official_test, splits
    from jaxids.data.columns.names import lookup
    from jaxids.detector.evasion import disguise

    limits = parse_settings(add, "--add", "duration=10")
    jaxids.cache_compilations()
    loaded = jaxids.load(detector)
    flows = jaxids.read(
        official_test(data) or data, schema=loaded.schema, label=label, normal=normal
    )
    note_left_out(flows)
    for name in limits:
        if not lookup(name, loaded.features):
            note(f"the detector does not use {name!r}, so adding to it hides nothing")
    order = splits.canonical(flows, seed)
    attacks = flows.take(order[flows.attack[order]][:rows])
    if not len(attacks):
        raise InputError("none of these flows is labelled as an attack")

    caught = {"none": loaded.predict(attacks)}
    for name, optimizer in SEARCHES.items():
        caught[name] = loaded.predict(
            disguise(loaded, attacks, limits, optimizer, evaluations, seed)
        )
    caught["both"] = caught["gradient"] & caught["swarm"]
    recall = {name: float(verdicts.mean()) for name, verdicts in caught.items()}
    if as_json:
        return print_json({"attacks": len(attacks), "recall": recall})
    say(f"{len(attacks):,} of {flows.attack.sum():,} attacks, {evaluations} tries for each.")
    print_table(("search", "recall"), ((name, percent(share)) for name, share in recall.items()))
