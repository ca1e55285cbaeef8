from jaxids.studies import load_study, run_study
from jaxids.studies.report import conclusions


def test_methods_are_tested_and_ranked_within_their_group(table, home, tmp_path):
    data = [{"source": str(home / f"{name}.csv"), "name": name} for name in ("train", "test")]
    methods = [
        {"name": "first", "baseline": "naive-bayes", "group": "Few", "set": {"rows": 50}},
        {"name": "second", "baseline": "naive-bayes", "group": "Many", "set": {"rows": 400}},
        {"name": "shared", "baseline": "naive-bayes"},
    ]
    study = load_study(table(data=data, methods=methods))
    results = run_study(study, tmp_path)
    assert (study.comparisons, len(results.records), results.ranking) == (1, 12, None)
    few, many = (set(group.ranking.ranks) for group in results.groups)
    assert (few, many) == ({"first", "shared"}, {"second", "shared"})
    tests = [(one.question.reference, *one.tests) for one in results.comparisons]
    assert tests == [("first", "shared")] * 2 + [("second", "shared")] * 2
    assert conclusions.findings(results)[-1][0].startswith("Many: Over the 2 datasets")
