"""A detector's figures on test rows, as `train` and `evaluate` print them."""

from typing import Any

from jaxids.cli.output import percent, print_table, say


def print_metrics(metrics: dict[str, Any], threshold: float) -> None:
    from jaxids.detector.metrics import COUNTS, unbeaten_answer

    tp, fp, tn, fn = (metrics[count] for count in COUNTS)
    say(f"Tested on {tp + fp + tn + fn:,} flows at threshold {threshold:.4g}.")
    false_alarms = f"{fp:,} false alarms in {fp + tn:,} normal flows"
    if not tp + fn:
        say(f"None is an attack. There were {false_alarms}: {percent(metrics['far'])}.")
        return
    say(f"Caught {tp:,} of {tp + fn:,} attacks, with {false_alarms}.")
    if answer := unbeaten_answer([metrics], "balanced_accuracy"):
        say(f"That is no better than answering “{answer.name}” for every flow.")
    if "classes" in metrics:
        _print_figures(metrics, ("two", "any"), "attack or normal")
        _print_figures(metrics, ("many",), "naming the class")
        _print_classes(metrics)
    else:
        _print_figures(metrics, ("two", "any"), "metric")
        rows = [
            (name, f"{family['rows']:,}", percent(family["recall"]))
            for name, family in metrics["families"].items()
        ]
        print_table(("family", "flows", "flagged"), rows)


def _print_figures(metrics: dict[str, Any], classes: tuple[str, ...], heading: str) -> None:
    from jaxids.detector.metrics import MEASURES

    # Without unseen attacks, the recall of the seen ones is the recall.
    hidden = ("recall_seen", "recall_unseen") if metrics["recall_unseen"] is None else ()
    rows = [
        (measure.title, measure.text(metrics[key]))
        for key, measure in MEASURES.items()
        if measure.classes in classes and key not in hidden
    ]
    print_table((heading, "value"), rows)


def _print_classes(metrics: dict[str, Any]) -> None:
    """Each class's figures, and the confusion matrix with its columns numbered to fit a screen."""
    flagged = {name: family["recall"] for name, family in metrics["families"].items()}
    rows = [
        (
            name,
            f"{figures['rows']:,}",
            percent(flagged.get(name, metrics["far"])),
            *(percent(figures[key]) for key in ("precision", "recall", "f1")),
        )
        for name, figures in metrics["classes"].items()
    ]
    print_table(("class", "flows", "flagged", "precision", "recall", "F1"), rows)
    numbers = [str(number) for number in range(1, len(metrics["confusion"]) + 1)]
    matrix = [
        (f"{number} {name}", *(f"{count:,}" for count in named.values()))
        for number, (name, named) in zip(numbers, metrics["confusion"].items(), strict=True)
    ]
    print_table(("true class, named as", *numbers), matrix)
