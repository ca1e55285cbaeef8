import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jaxids.studies import load_study, run_study
from jaxids.studies.statistics import against, estimate, fewest_seeds, holm, ranking


def test_the_interval_is_students():
    values = [0.7, 0.74, 0.71, 0.8]
    mean, margin = estimate(values)
    assert (mean - margin, mean + margin) == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )
    assert estimate([0.5, None]) == (0.5, None)
    assert estimate([]) is None


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_friedmans_test_is_scipys_and_the_critical_difference_demsars():
    merits = pd.DataFrame(np.random.default_rng(0).normal([0, 0.2, 1, 3], size=(14, 4)).round())
    found = ranking(merits)
    assert (found.statistic, found.p) == pytest.approx(stats.friedmanchisquare(*merits.T.values))
    assert found.critical_difference == pytest.approx(1.25, abs=0.005)  # his 4 methods on 14 sets
    assert found.mean_ranks.index[0] == 3
    assert ranking(pd.DataFrame(np.ones((3, 2)))).p == 1


def test_groups_are_the_longest_runs_within_the_critical_difference():
    in_order = ranking(pd.DataFrame([[5, 4, 3, 2, 1]] * 3))
    assert in_order._replace(critical_difference=2.5).groups == [(1, 3), (2, 4), (3, 5)]
    assert in_order._replace(critical_difference=0.5).groups == []


def test_paired_tests_and_their_effects():
    reference = pd.Series(np.linspace(0.5, 0.9, 6))
    others = {
        "above": reference + np.arange(1, 7) / 100,
        "mixed": reference + np.array([1, -2, 3, 4, 5, np.nan]) / 100,
        "same": reference,
    }
    above, mixed, same = against(reference, pd.DataFrame(others)).values()
    assert (above.p, above.adjusted, above.effect) == pytest.approx((2 / 64, 6 / 64, 1))
    assert above.estimate.mean == pytest.approx(0.035)
    assert (mixed.pairs, mixed.higher, mixed.lower) == (5, 4, 1)
    assert (mixed.p, mixed.effect) == pytest.approx((6 / 32, 11 / 15))
    assert (same.p, same.effect) == (1, 0)


@pytest.mark.parametrize("comparisons", [1, 3, 17])
def test_the_fewest_seeds_are_just_enough(comparisons):
    def least_p(seeds):
        higher = pd.DataFrame({n: np.arange(1.0, seeds + 1) for n in range(comparisons)})
        return against(pd.Series(np.zeros(seeds)), higher)["0"].adjusted

    seeds = fewest_seeds(comparisons, 0.05)
    assert least_p(seeds) <= 0.05 < least_p(seeds - 1)


def test_a_method_differs_from_itself_no_more_often_than_the_level(table, tmp_path):
    """Real runs are dealt at random to a reference and two rivals, ten seeds each."""
    (comparison,) = run_study(load_study(table(seeds=30)), tmp_path).comparisons
    scores = comparison.scores("auc")["linear"].to_numpy()
    assert len(set(scores)) == 30
    random, trials, found = np.random.default_rng(0), 400, 0
    for _ in range(trials):
        dealt = pd.DataFrame(random.permutation(scores).reshape(10, 3))
        found += any(test.adjusted <= 0.05 for test in against(dealt.pop(0), dealt).values())
    assert stats.binomtest(found, trials, 0.05, alternative="greater").pvalue > 0.05
