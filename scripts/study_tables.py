"""Write the tables of the shipped studies into the docs.

    python scripts/study_tables.py FOLDER NAME...

FOLDER/NAME holds the runs of the study NAME, as `jaxids study NAME --out FOLDER/NAME` leaves them.
Runs that it lacks are done first. Whatever a page has between the lines `<!-- study NAME -->` and
`<!-- end -->` is replaced; the text around it is for you to reread.
"""

import argparse
import re
from pathlib import Path

import pandas as pd

import jaxids
from jaxids.studies import load_study, run_study
from jaxids.studies.results import CLAIMS
from jaxids.studies.statistics import estimate

DOCS = Path(__file__).parents[1] / "docs"
BESIDE = {  # the columns beside a study's metric. A study of any other gets tables of ranks.
    "accuracy": ["precision", "recall", "far"],
    "macro_f1": ["class_accuracy", "accuracy", "far"],
}


def markdown(rows):
    """A table of dicts, less the columns that are empty throughout."""
    frame = pd.DataFrame(rows).fillna("")
    frame = frame.loc[:, (frame != "").any()]
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(key, value):
    return "" if pd.isna(value) else format(CLAIMS[key].scale * value, CLAIMS[key].form)


def with_margin(comparison, method):
    metric = comparison.question.metric
    mean, margin = estimate(comparison.scores(metric)[method], comparison.confidence)
    return f"{figure(metric, mean)} ± {figure(metric, margin)}"


def row_of(comparison, method):
    question, metric = comparison.question, comparison.question.metric
    title = comparison.title_of(metric)
    row = {
        "method": method,
        f"claimed {title}": figure(metric, question.claims.get(method, {}).get(metric)),
        title: with_margin(comparison, method),
    }
    for key in BESIDE[metric]:
        row[comparison.title_of(key)] = figure(key, comparison.scores(key)[method].mean())
    row["training MSE"] = figure("mmse", comparison.scores("train_mse")[method].mean())
    test = comparison.tests.get(method)
    return row | {"p": f"{test.adjusted:.3f}" if test else "reference"}


def of_a_dataset(results, about):
    """One table for all groups. A method that they share is listed, and tested, in each."""
    rows = [
        {"group": comparison.question.group} | row_of(comparison, method)
        for comparison in results.comparisons
        if comparison.about == about
        for method in comparison.outcomes
    ]
    heading = f"On `{about.name}`:\n\n" if len(results.data) > 1 else ""
    return heading + markdown(rows)


def of_ranks(group):
    ranking = group.ranking
    rows = [
        {"method": method, "mean rank": f"{rank:.2f}"}
        | {one.about.name: with_margin(one, method) for one in group.comparisons}
        for method, rank in ranking.mean_ranks.items()
    ]
    heading = group.question.among(
        f"mean {group.metric_title}. Friedman's p is {ranking.p:.2g}, and the critical difference "
        f"{ranking.critical_difference:.1f}."
    )
    return f"{heading}\n\n{markdown(rows)}"


def tables(results):
    if results.failed:
        raise SystemExit(f"{len(results.failed)} runs failed: {results.failed[0].error}")
    if results.question.metric in BESIDE:
        return "\n\n".join(of_a_dataset(results, about) for about in results.data)
    return "\n\n".join(map(of_ranks, results.groups))


def write(name, text):
    start, end = f"<!-- study {name} -->\n", "<!-- end -->\n"
    block = re.compile(f"{start}.*?{end}", re.DOTALL)
    for page in DOCS.glob("*.md"):
        old = page.read_text(encoding="utf-8")
        if start in old:
            page.write_text(block.sub(lambda _: f"{start}\n{text}\n\n{end}", old), encoding="utf-8")
            print(f"wrote the tables of {name} into {page}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    jaxids.cache_compilations()
    for study in arguments.names:
        write(study, tables(run_study(load_study(study), arguments.folder / study)))
