"""What the results come to, in sentences, and what a reader should beware of."""

from collections import Counter

from jaxids.studies.outcome import Outcome
from jaxids.studies.results import MEASURES, Comparison, Results
from jaxids.studies.statistics import estimate, fewest_seeds, share_interval

MOST_NAMED = 6  # methods in one sentence
EQUAL_BUDGETS = 0.95  # a budget rounds down to whole steps


def findings(comparison: Comparison) -> list[str]:
    if len(comparison.records) == 1 and (outcome := comparison.records[0].outcome):
        return _of_one_run(comparison, outcome)
    question, measure = comparison.question, MEASURES[comparison.question.metric]
    scores = 100 * comparison.scores(question.metric)
    merit = (measure.sign * scores.mean()).dropna()
    if merit.empty:
        return [f"On {comparison.about.name}, no run measured the {measure.title}."]

    def figure(method: str) -> str:
        mean, margin = estimate(scores[method], comparison.confidence) or (0, None)
        return f"{mean:.2f}%" + ("" if margin is None else f" ± {margin:.2f}")

    best, reference = str(merit.idxmax()), question.reference
    rank = "the best mean" if len(merit) > 1 else "a mean"
    found = [
        f"On {comparison.about.name}, {_named(best)} has {rank} {measure.title}: {figure(best)}."
    ]
    if reference in merit and reference != best:
        found.append(f"The reference, {_named(reference)}, has {figure(reference)}.")
    return [*found, *_verdicts(comparison), *_on_claims(comparison)]


def cautions(results: Results) -> list[str]:
    found = []
    if results.question.quick:
        found.append("This is a quick run, with few seeds, rows and evaluations. Do not cite it.")
    if results.missing:
        found.append(f"{results.missing:,} runs are still to be done.")
    if results.failed:
        found.append(f"{len(results.failed):,} of {len(results.records):,} runs failed:")
        causes = Counter((record.method, record.data, record.error) for record in results.failed)
        found += [
            f"{n} of {method} on {data}: {error}" for (method, data, error), n in causes.items()
        ]
    if len({tuple(record.versions.items()) for record in results.records}) > 1:
        found.append("The runs were made with different versions of the libraries.")
    if len({record.config["far"] for record in results.records}) > 1:
        found.append(
            "The methods do not set their thresholds alike. Compare their AUC, or give the study "
            "one false-alarm rate with `far`."
        )
    for comparison in results.comparisons:
        if comparison.about.simulated:
            found.append("The flows are simulated, so the figures say nothing of a real network.")
        found += _on_seeds(comparison) + _on_budgets(comparison)
    return list(dict.fromkeys(found))


def _of_one_run(comparison: Comparison, outcome: Outcome) -> list[str]:
    tp, fp, tn, fn = (outcome.metrics[count] for count in ("tp", "fp", "tn", "fn"))
    parts = []
    if tp + fn:
        parts.append(f"caught {tp:,} of {tp + fn:,} attacks ({tp / (tp + fn):.2%})")
    if fp + tn:
        parts.append(
            f"raised {fp:,} false alarms in {fp + tn:,} normal flows ({fp / (fp + tn):.2%})"
        )
    found = [f"On {comparison.about.name}, the detector {' and '.join(parts)}."]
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
        found.append(f"Recall is lowest for {name}: {families[name]['recall']:.2%}.")
    return found


def _verdicts(comparison: Comparison) -> list[str]:
    question = comparison.question
    groups: dict[str, dict[str, float]] = {"is better than": {}, "is worse than": {}, "": {}}
    for method, test in comparison.tests.items():
        is_worse = MEASURES[question.metric].sign * test.effect < 0
        verdict = "is better than" if is_worse else "is worse than"
        gap = abs(100 * test.estimate.mean)
        groups[verdict if test.adjusted <= question.level else ""][method] = gap
    unclear = groups.pop("")
    found = [
        f"{_named(question.reference)} {verdict} {_listed(list(gaps))}, "
        f"by {_span(list(gaps.values()))} points."
        for verdict, gaps in groups.items()
        if gaps
    ]
    if unclear and not _on_seeds(comparison):
        found.append(
            f"No significant difference was found between {_named(question.reference)} and "
            f"{_listed(list(unclear))}, which does not show that there is none."
        )
    return found


def _on_claims(comparison: Comparison) -> list[str]:
    key, measure = comparison.question.metric, MEASURES[comparison.question.metric]
    means = comparison.scores(key).mean().dropna()
    shortfalls = [
        100 * measure.sign * (claims[key] - means[method])
        for method, claims in comparison.question.claims.items()
        if key in claims and method in means
    ]
    missed = [gap for gap in shortfalls if gap > 0]
    if not shortfalls:
        return []
    reached = f"reached in {len(shortfalls) - len(missed)} of {len(shortfalls)} settings"
    if len(shortfalls) == 1:
        reached = "not reached" if missed else "reached"
    rest = f" The shortfall is {_span(missed)} points." if missed else ""
    return [f"The paper's claimed {measure.title} is {reached}.{rest}"]


def _on_seeds(comparison: Comparison) -> list[str]:
    if not (tests := comparison.tests):
        return []
    have = max(test.pairs for test in tests.values())
    need = fewest_seeds(len(tests), comparison.question.level)
    return [
        f"Too few seeds: with {have}, no difference can be significant at level "
        f"{comparison.question.level:g}. Testing {len(tests)} against the reference "
        f"takes {need} or more."
    ] * (have < need)


def _on_budgets(comparison: Comparison) -> list[str]:
    spent = [max(run.evaluations or 0 for run in runs) for runs in comparison.outcomes.values()]
    spent = [count for count in spent if count]
    if not spent or min(spent) >= EQUAL_BUDGETS * max(spent):
        return []
    return [
        f"The methods spent from {min(spent):,} to {max(spent):,} evaluations; the table of costs "
        "says which had equal budgets."
    ]


def _listed(names: list[str]) -> str:
    if len(names) > MOST_NAMED:
        return f"{len(names)} other methods"
    *others, last = map(_named, names)
    return " and ".join(filter(None, [", ".join(others), last]))


def _named(method: str) -> str:
    return f"“{method}”" if "," in method else method


def _span(gaps: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{gap:.2f}" for gap in (min(gaps), max(gaps))))
