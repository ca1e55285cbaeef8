import numpy as np

from jaxids.selection.cells import discretise, levels


def test_a_number_is_cut_where_the_class_changes_and_missing_values_stand_apart():
    values = np.append(np.arange(200.0), [np.nan] * 3)
    targets = ((values >= 50) & (values < 120)).astype(int)
    expected = np.repeat([1, 2, 3, 0], [50, 70, 80, 3])
    np.testing.assert_array_equal(discretise(levels(values), targets, 32), expected)


def test_noise_is_not_cut():
    rng = np.random.default_rng(0)
    cells = discretise(levels(rng.normal(size=5000)), rng.integers(3, size=5000), 32)
    assert len(set(cells)) == 1
