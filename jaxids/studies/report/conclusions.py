"""What the results come to, in sentences, and what a reader should beware of."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from jaxids.detector.metrics import COUNTS, Measure, unbeaten_answer
from jaxids.studies.outcome import Outcome
from jaxids.studies.results import MEASURES, Comparison, Results
from jaxids.studies.statistics import estimate, share_interval, too_few_seeds

MOST_NAMED = 6  # methods in one sentence
WITHOUT_THRESHOLD = "auc", "pr_auc", "recall_at_far", "train_loss"  # none moves these measures
EQUAL_BUDGETS = 0.95  # a budget rounds down to whole steps


def findings(results: Results) -> list[list[str]]:
    """A paragraph for each dataset, and one on all of them together if there are several."""
    paragraphs = []
    for group in results.groups:
        paragraphs += [*map(on_dataset, group.comparisons), across_datasets(group)]
    return [sentences for sentences in paragraphs if sentences]


def on_dataset(comparison: Comparison) -> list[str]:
    where = comparison.about.where[0].upper() + comparison.about.where[1:]
    where = comparison.question.among(where)
    if outcome := comparison.only_outcome:
        return _of_one_run(comparison, outcome, where)
    key, reference = comparison.question.metric, comparison.question.reference
    if (merits := _merits(comparison, key)).empty:
        return [f"{where}, no run measured the {comparison.title_of(key)}."]
    found = [f"{where}, {_best(comparison, key)}."]
    if reference in merits and reference != merits.idxmax():
        figure = _figure(comparison, key, reference)
        found.append(f"The reference, {_named(reference)}, has {figure}.")
    found += _verdicts(comparison) + _on_claims(comparison)
    if MEASURES[key].classes != "many" and not _merits(comparison, "macro_f1").empty:
        found.append(f"In naming each flow's class, {_best(comparison, 'macro_f1')}.")
    return found


def cautions(results: Results) -> list[str]:
    found, records = [], results.records
    if results.question.quick:
        found.append("This is a quick run, with few seeds, rows and evaluations. Do not cite it.")
    if results.missing:
        found.append(f"{results.missing:,} runs are still to be done.")
    if results.failed:
        found.append(f"{len(results.failed):,} of {len(records):,} runs failed:")
        causes = Counter((record.method, record.data, record.error) for record in results.failed)
        found += [
            f"{n} of {method} on {data}: {error}" for (method, data, error), n in causes.items()
        ]
    if 0 < (migrated := sum(record.is_migrated for record in records)) < len(records):
        found.append(
            f"{migrated:,} of the {len(records):,} runs were made by an earlier jaxids, on the "
            "same data but with its own training; in runs.csv their format is 1. For figures to "
            "publish, use a new folder."
        )
    elif len({tuple(record.versions.items()) for record in records}) > 1:
        found.append("The runs were made with different versions of the libraries.")
    has_threshold = results.question.metric not in WITHOUT_THRESHOLD
    if has_threshold and len({record.config["far"] for record in records}) > 1:
        found.append(
            "The methods do not set their thresholds alike. Compare their AUC, or give the study "
            "one false-alarm rate with its setting far."
        )
    for comparison in results.comparisons:
        if comparison.about.simulated:
            found.append("The flows are simulated, so the figures say nothing of a real network.")
        if comparison.about.is_presumed:
            found.append(
                f"The runs on {comparison.about.name} are an earlier jaxids's, which read the "
                "files otherwise, so no hash confirms that the files are still the same. They are "
                "older than the runs and give as many test flows. A new folder does the runs again."
            )
        checks = _on_fixed_answers, _on_classes, _on_baselines, _on_losses, _on_seeds, _on_budgets
        for check in checks:
            found += check(comparison)
    return list(dict.fromkeys(found))


def _merits(comparison: Comparison, key: str) -> pd.Series:
    """Each method's mean, signed so that higher is better."""
    return (MEASURES[key].sign * comparison.scores(key).mean()).dropna()


def _best(comparison: Comparison, key: str) -> str:
    merits = _merits(comparison, key)
    best, rank = str(merits.idxmax()), "the best mean" if len(merits) > 1 else "a mean"
    return f"{_named(best)} has {rank} {comparison.title_of(key)}: {_figure(comparison, key, best)}"


def _figure(comparison: Comparison, key: str, method: str) -> str:
    measure, found = MEASURES[key], estimate(comparison.scores(key)[method], comparison.confidence)
    assert found
    if found.margin is None:
        return measure.text(found.mean)
    return f"{measure.text(found.mean)} ± {measure.scale * found.margin:{measure.form}}"


def _of_one_run(comparison: Comparison, outcome: Outcome, where: str) -> list[str]:
    tp, fp, tn, fn = (outcome.metrics[count] for count in COUNTS)
    parts = []
    if tp + fn:
        parts.append(f"caught {tp:,} of {tp + fn:,} attacks ({tp / (tp + fn):.2%})")
    if fp + tn:
        parts.append(
            f"raised {fp:,} false alarms in {fp + tn:,} normal flows ({fp / (fp + tn):.2%})"
        )
    found = [f"{where}, the detector {' and '.join(parts)}."]
    if outcome.is_many_class and tp + fn:
        found.append(
            f"It gave {outcome.metrics['class_accuracy']:.2%} of the flows their own class, for a "
            f"macro F1 of {outcome.metrics['macro_f1']:.2%}."
        )
    if (far := comparison.records[0].config["far"]) and fp + tn:
        found.append(f"Its threshold was set for {100 * far:g}% false alarms.")
        if share_interval(fp, fp + tn, comparison.confidence)[0] > 2 * far:
            found[-1] += " This normal traffic needs another, which jaxids calibrate sets."
    if (unseen := outcome.metrics["recall_unseen"]) is not None:
        found.append(
            f"Of the attacks of kinds that training did not include, it caught {unseen:.2%}."
        )
    if len(families := outcome.metrics["families"]) > 1:
        name = min(families, key=lambda name: families[name]["recall"])
        found.append(f"The family that it flags least is {name}: {families[name]['recall']:.2%}.")
    return found


def _verdicts(comparison: Comparison) -> list[str]:
    question, reference = comparison.question, _named(comparison.question.reference)
    gaps: dict[str, dict[str, float]] = {"better": {}, "worse": {}}
    unclear = []
    for method, test in comparison.tests.items():
        if test.adjusted > question.level:
            unclear.append(method)
        else:
            verdict = "better" if question.measure.sign * test.effect < 0 else "worse"
            gaps[verdict][method] = abs(test.estimate.mean)
    found = [
        f"{reference} is {verdict} than {_listed(by)}, by {_span(by.values(), question.measure)}."
        for verdict, by in gaps.items()
        if by
    ]
    if unclear and not _on_seeds(comparison):
        found.append(
            f"No significant difference was found between {reference} and {_listed(unclear)}, "
            "which does not show that there is none."
        )
    return found


def _on_claims(comparison: Comparison) -> list[str]:
    key, measure = comparison.question.metric, comparison.question.measure
    means = comparison.scores(key).mean().dropna()
    shortfalls = [
        measure.sign * (claims[key] - means[method])
        for method, claims in comparison.question.claims.items()
        if key in claims and method in means
    ]
    missed = [gap for gap in shortfalls if gap > 0]
    if not shortfalls:
        return []
    reached = f"reached in {len(shortfalls) - len(missed)} of {len(shortfalls)} settings"
    if len(shortfalls) == 1:
        reached = "not reached" if missed else "reached"
    rest = f" The shortfall is {_span(missed, measure)}." if missed else ""
    return [f"The paper's claimed {comparison.title_of(key)} is {reached}.{rest}"]


def across_datasets(results: Results) -> list[str]:
    if (ranking := results.ranking) is None:
        return []
    ranks = ranking.mean_ranks
    best = list(ranks.index[ranks == ranks.min()])
    verdict = "differ" if ranking.p <= results.question.level else "are not shown to differ"
    where = results.question.among(f"Over the {len(results.data)} datasets")
    return [
        f"{where}, {_listed(best)} {'have' if best[1:] else 'has'} "
        f"the best mean rank by {results.metric_title}: {ranks.min():.2f}.",
        f"The methods' ranks {verdict} (Friedman's test, p = {ranking.p:.3g}).",
    ]


def _on_fixed_answers(comparison: Comparison) -> list[str]:
    """A good-looking figure may be no more than the share of attacks among the test rows."""
    methods: dict[str, list[str]] = {}
    for method, runs in comparison.outcomes.items():
        if answer := unbeaten_answer([run.metrics for run in runs], comparison.question.metric):
            figure = MEASURES[answer.metric].text(answer.value)
            text = (
                f"answering “{answer.name}” for every flow, whose "
                f"{comparison.title_of(answer.metric)} is {figure}"
            )
            methods.setdefault(text, []).append(method)
    return [
        f"On {comparison.about.tested_on or comparison.about.name}, {_listed(names, 'methods')} "
        f"{'do' if names[1:] else 'does'} no better than one fixed answer: {text}."
        for text, names in methods.items()
    ]


def _on_classes(comparison: Comparison) -> list[str]:
    two_class = [
        method
        for method, runs in comparison.outcomes.items()
        if not all(run.is_many_class for run in runs)
    ]
    if not (comparison.is_many_class and two_class):
        return []
    return [
        f"Runs of {_listed(two_class)} were trained on two classes, so they have no many-class "
        'figures. With classes = "families" at the top of the study, methods learn the families.'
    ]


def _on_baselines(comparison: Comparison) -> list[str]:
    """Learning the families moves a classifier's two-class figures too, often for the worse."""
    methods = dict.fromkeys(
        record.method
        for record in comparison.records
        if record.outcome and record.outcome.is_many_class
        if (record.config.get("scorer") or {}).get("name") == "classifier"
    )
    if not methods or comparison.question.measure.classes == "many":
        return []
    return [
        f"{_listed(methods, 'baselines')} learnt the families, and would have other two-class "
        'figures if trained on two classes. As a method, a baseline takes set.classes = "binary".'
    ]


def _on_losses(comparison: Comparison) -> list[str]:
    losses = {run.loss for runs in comparison.outcomes.values() for run in runs if run.loss}
    if comparison.question.metric != "train_loss" or len(losses) < 2:
        return []
    return [f"The methods' losses are of different kinds: {' and '.join(sorted(losses))}."]


def _on_seeds(comparison: Comparison) -> list[str]:
    tests = comparison.tests
    seeds = max((test.pairs for test in tests.values()), default=0)
    caution = too_few_seeds(seeds, len(tests), comparison.question.level)
    return [caution] if caution else []


def _on_budgets(comparison: Comparison) -> list[str]:
    spent = [max(run.evaluations or 0 for run in runs) for runs in comparison.outcomes.values()]
    spent = [count for count in spent if count]
    if not spent or min(spent) >= EQUAL_BUDGETS * max(spent):
        return []
    return [
        f"The methods spent from {min(spent):,} to {max(spent):,} evaluations; the table of costs "
        "says which had equal budgets."
    ]


def _listed(methods: Iterable[str], many: str = "other methods") -> str:
    *others, last = map(_named, methods)
    if len(others) >= MOST_NAMED:
        return f"{len(others) + 1} {many}"
    return f"{', '.join(others)} and {last}" if others else last


def _named(method: str) -> str:
    return f"“{method}”" if "," in method else method


def _span(gaps: Iterable[float], measure: Measure) -> str:
    ordered = sorted(gaps)
    ends = (format(measure.scale * gap, measure.form) for gap in (ordered[0], ordered[-1]))
    span = " to ".join(dict.fromkeys(ends))
    return f"{span} points" if measure.is_share else span
