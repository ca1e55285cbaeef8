import math
from itertools import combinations

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, rankdata
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score

from jaxids.data import read
from jaxids.errors import InputError
from jaxids.selection import SELECTORS

FILTERS = ["ifmi", "information-gain", "gain-ratio", "cfs"]
PLANTED = {"rate", "size", "service"}
ROWS = 4000


def select(name, frame, targets, **settings):
    flows = read(frame.assign(label=np.sign(targets)))
    return SELECTORS[name](**settings)(flows, np.asarray(targets), jax.random.key(0))


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    rate, size = rng.normal(size=(2, ROWS))
    service = rng.choice(["dns", "ftp", "http", "ssh"], ROWS)
    targets = rate + size + 2 * np.isin(service, ["ftp", "ssh"]) > 1
    frame = pd.DataFrame(rng.normal(size=(ROWS, 10))).add_prefix("noise")
    frame = frame.assign(rate=rate, size=np.exp(size), service=service, constant=1.0)
    frame = frame.assign(rate_copy=rate, log_size=size, service_copy=np.char.add(service, "d"))
    frame.loc[:50, "noise0"], frame.loc[60:70, "noise1"] = np.nan, np.inf
    return frame, targets.astype(int)


@pytest.fixture(scope="module")
def discrete():
    rng = np.random.default_rng(1)
    targets = rng.integers(3, size=ROWS)
    columns = {f"c{n}": targets + rng.integers(n, size=ROWS) for n in (2, 3, 4, 6, 20)}
    columns["near_copy"] = columns["c2"] + (rng.uniform(size=ROWS) < 0.05)
    words = [f"w{n}" for n in targets * 20 + rng.integers(90, size=ROWS)]
    return pd.DataFrame(columns | {"word": words}), targets


@pytest.mark.parametrize("name", FILTERS)
def test_planted_features_are_recovered_among_noise_and_copies(name, planted):
    selection = select(name, *planted, keep=3)
    assert set(selection.features) == PLANTED
    assert list(selection.scores) == selection.features


@pytest.mark.parametrize("name", ["ifmi", "cfs"])
def test_a_noisy_copy_is_redundant(name, planted):
    frame, targets = planted
    frame = frame.assign(rate_copy=frame.rate + 0.05 * frame.noise2)
    kept = select(name, frame, targets, keep=3).features
    assert {name.removesuffix("_copy") for name in kept} == PLANTED


@pytest.mark.parametrize("name", FILTERS)
def test_in_few_rows_columns_of_distinct_values_are_not_taken_for_copies(name):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4))).add_prefix("x")
    frame["negated"] = -frame.x2
    kept = select(name, frame, (frame.x2 > 0).to_numpy(int)).features
    assert kept[0] == "x2" and "negated" not in kept


def test_cfs_finds_the_number_of_features_by_itself(planted):
    assert set(select("cfs", *planted).features) == PLANTED


@pytest.mark.parametrize("name", FILTERS)
def test_row_order_changes_no_bit_of_any_score(name, planted):
    frame, targets = planted
    rng = np.random.default_rng(2)
    hosts = [f"h{n}" for n in rng.integers(700, size=ROWS)]
    frame = frame.assign(tied=rng.integers(2, size=ROWS), many=hosts)
    by_label = np.argsort(targets)
    assert select(name, frame, targets) == select(name, frame.iloc[by_label], targets[by_label])


def test_gain_and_ratio_agree_with_scikit_learn_on_discrete_columns(discrete):
    frame, targets = discrete
    gains = {name: mutual_info_score(frame[name], targets) for name in frame}
    ratios = {name: gains[name] / entropy(frame[name].value_counts()) for name in frame}
    assert select("information-gain", *discrete).scores == pytest.approx(gains, abs=1e-12)
    assert select("gain-ratio", *discrete).scores == pytest.approx(ratios, abs=1e-12)


def test_cfs_finds_the_best_merit_of_all_subsets(discrete):
    frame, targets = discrete
    coded = {name: pd.factorize(frame[name])[0] for name in frame}
    with_class = {name: normalized_mutual_info_score(coded[name], targets) for name in coded}
    among = {
        (a, b): normalized_mutual_info_score(coded[a], coded[b]) for a, b in combinations(coded, 2)
    }

    def merit(subset):
        k = len(subset)
        r_cf = np.mean([with_class[name] for name in subset])
        r_ff = np.mean([among[pair] for pair in combinations(subset, 2)] or 0)
        return k * r_cf / math.sqrt(k + k * (k - 1) * r_ff)

    best = max((s for k in range(1, 8) for s in combinations(coded, k)), key=merit)
    assert set(select("cfs", *discrete).features) == set(best)


@pytest.mark.parametrize("hesitation", [True, False])
def test_ifmi_equals_its_definition(hesitation, planted):
    frame, targets = planted[0][["rate", "size"]].round(1), planted[1]

    def weights(column):
        rank = (rankdata(column) - 0.5) / ROWS
        mu = np.maximum(0, 1 - np.abs(rank[:, None] - np.linspace(0, 1, 5)) / 0.25)
        pi = 1 - mu - (1 - mu) / (1 + 2 * mu)
        weight = mu + pi * hesitation
        return weight / weight.sum(axis=1, keepdims=True)

    def information(a, b):
        joint = a.T @ b
        return entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())

    scores = select("ifmi", frame, targets, hesitation=hesitation).scores
    first, second = (weights(frame[name]) for name in scores)
    classes = np.eye(2)[targets]
    own = min(information(first, first), information(second, second))
    novelty = 1 - information(first, second) / own
    expected = [information(first, classes), information(second, classes) * novelty]
    assert list(scores.values()) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", FILTERS)
def test_hopeless_requests_are_refused(name, planted):
    frame, targets = planted
    with pytest.raises(InputError, match="two classes"):
        select(name, frame, 0 * targets)
    with pytest.raises(InputError, match="constant"):
        select(name, frame[["constant"]], targets)
