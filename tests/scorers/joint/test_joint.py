"""The default detector, on simulated flows unless a test asks for `real_data`."""

import copy

import jax
import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.errors import InputError
from jaxids.scorers.joint import ramps, rarity, recoding, trees

QUICK = {"joint.trees": 40, "training.evaluations": 900}
FLOWS, FRESH = jaxids.simulate(6000, 0), jaxids.simulate(8000, 1)
NORMAL = FRESH[FRESH.label == "normal"]
VOLUMES = ["bytes_sent", "bytes_received", "packets_sent", "packets_received"]


@pytest.fixture(scope="module")
def few_naming_trees():
    """These tests are of the forests as they ship, so the folder's fixture is set aside."""


def train(frame, **options):
    return jaxids.train(frame, seed=3, settings=QUICK, **options)


@pytest.fixture(scope="module")
def detector():
    return train(FLOWS[FLOWS.label != "brute-force"])


@pytest.fixture(scope="module")
def unsupervised():
    return train(FLOWS[FLOWS.label == "normal"].drop(columns="label"), all_normal=True)


def test_it_catches_seen_and_unseen_attacks_at_the_rate_asked(detector):
    metrics = detector.evaluate(FRESH)
    assert metrics["recall_seen"] > 0.98 and metrics["recall_unseen"] > 0.6
    assert 0.002 < metrics["far"] < 0.02


def test_it_names_known_attacks_and_no_others(detector):
    verdicts = detector.assess(FRESH)
    named = pd.Series(np.asarray(verdicts.family), FRESH.label)[verdicts.attack]
    seen = named.drop(["normal", "brute-force"], errors="ignore")
    assert (seen == seen.index).mean() > 0.95
    assert (named["brute-force"] == "unknown").mean() > 0.8


def test_normal_traffic_alone_is_enough(unsupervised, tmp_path):
    unsupervised.save(tmp_path / "ids")
    verdicts = jaxids.load(tmp_path / "ids").assess(FRESH)
    assert verdicts.attack[FRESH.label == "flood"].mean() > 0.8
    assert verdicts.attack[FRESH.label == "normal"].mean() < 0.02
    assert set(verdicts.family) == {"normal", "unknown"}


@pytest.mark.parametrize("kind", ["detector", "unsupervised"])
@pytest.mark.parametrize(("column", "value"), [("bytes_sent", 1e15), ("ttl", 255)])
def test_a_wild_value_is_an_alert_and_its_own_reason(request, kind, column, value):
    wild = NORMAL[:300].assign(**{column: value})
    reasons = request.getfixturevalue(kind).explain(wild)
    own = reasons[reasons["column"] == column]
    assert len(own) > 0.9 * len(wild)
    assert own["value"].iloc[0] == np.float32(value) and " to " in own["usual"].iloc[0]


@pytest.mark.parametrize("kind", ["detector", "unsupervised"])
@pytest.mark.parametrize("columns", [["bytes_sent"], ["packets_received"], VOLUMES])
def test_far_more_volume_always_alerts_and_more_never_scores_lower(request, kind, columns):
    trained, flows = request.getfixturevalue(kind), FRESH[:300]
    largest = FLOWS[FLOWS.label == "normal"][columns].max()
    times = [1, 1.5, 2, 3, 5, 11, 100, 1e6, 1e20]
    scores = np.array([trained.score(flows.assign(**largest * factor)) for factor in times])
    assert (np.diff(scores, axis=0) >= 0).all()
    assert scores[times.index(11)].min() > trained.score(NORMAL.assign(ttl=1e9)).max()
    assert scores[times.index(11)].min() > trained.score(FRESH[FRESH.label == "flood"]).max()


def test_calibration_takes_larger_volumes_as_normal(unsupervised):
    larger = NORMAL.assign(bytes_sent=NORMAL.bytes_sent.mask(NORMAL.index % 20 == 0, 1e12))
    recalibrated = unsupervised.calibrate(larger[::2], keep_all=True)
    assert recalibrated.predict(larger[1::2]).mean() < 0.02
    assert recalibrated.predict(FRESH[FRESH.label == "flood"]).mean() > 0.5
    assert recalibrated.predict(NORMAL.assign(bytes_sent=2e13)).all()


def test_a_port_is_no_quantity(unsupervised):
    web = NORMAL[NORMAL.dest_port == 443]
    near, far = (unsupervised.score(web.assign(dest_port=port)) for port in (444, 31_337))
    assert (near == far).all() and (near > unsupervised.score(web)).mean() > 0.95


@pytest.mark.parametrize("kind", ["detector", "unsupervised"])
def test_the_first_reason_names_the_column_that_was_changed(request, kind):
    trained, random, is_named = request.getfixturevalue(kind), np.random.default_rng(0), []
    quiet = NORMAL[~trained.predict(NORMAL)][:500]
    for place, column in enumerate(trained.features):
        changed = quiet.assign(**{column: random.permutation(quiet[column])})
        is_named += list(trained.reasons(changed, 1, trained.predict(changed))[:, 0] == place)
    assert len(is_named) > 100 and np.mean(is_named) > 0.9


def test_a_score_is_the_same_in_any_batch_and_after_saving(detector, tmp_path):
    scores, order = detector.score(FRESH), np.random.default_rng(0).permutation(len(FRESH))
    detector.save(tmp_path / "ids")
    assert (jaxids.load(tmp_path / "ids").score(FRESH.iloc[order]) == scores[order]).all()
    assert (copy.deepcopy(detector).score(FRESH[77:78]) == scores[77]).all()


def test_the_order_of_training_rows_plays_no_part(detector):
    shuffled = train(FLOWS[FLOWS.label != "brute-force"].sample(frac=1, random_state=0))
    assert (shuffled.score(FRESH) == detector.score(FRESH)).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -1, 1e300])
def test_scores_are_finite_whatever_the_values(detector, value):
    odd = NORMAL[:5].assign(duration=value, bytes_sent=value, service="never seen")
    assert np.isfinite(detector.score(odd)).all() and (detector.reasons(odd)[:, 0] >= 0).all()


def test_that_a_value_is_missing_can_be_learnt():
    frame = NORMAL.assign(label=np.arange(len(NORMAL)) % 5 == 0)
    frame["duration"] = frame["duration"].mask(frame.label)
    assert train(frame[:4000]).evaluate(frame[4000:])["recall"] == 1


@pytest.mark.parametrize(("normal", "attacks"), [(4000, 25), (250, 1700), (140, 60)])
def test_few_rows_of_either_class(normal, attacks):
    is_normal = FLOWS.label == "normal"
    detector = train(pd.concat([FLOWS[is_normal][:normal], FLOWS[~is_normal][:attacks]]))
    metrics = detector.evaluate(FRESH)
    assert metrics["recall"] > 0.7 and metrics["far"] < 0.04
    assert any("rate that holds" in note for note in detector.run.notes) == (normal < 198)


def test_its_size_does_not_grow_with_the_rows(detector):
    more = jaxids.simulate(18_000, 2)
    small, large = detector.params, train(more[more.label != "brute-force"]).params
    # More rows can show a few more common values, which each get a ramp. Nothing else may grow.
    widths = len(small.ramps.owner), len(large.ramps.owner)
    assert widths[1] <= widths[0] + ramps.ROUNDING
    for leaves in zip(jax.tree.leaves(small), jax.tree.leaves(large), strict=True):
        for sides in zip(*(leaf.shape for leaf in leaves), strict=True):
            assert sides[0] == sides[1] or sides == widths


def test_rarity_is_minus_log_p_beyond_the_rows_that_it_saw():
    scores = np.random.default_rng(0).exponential(3, (8000, 1))
    (found,) = rarity.apply(rarity.fit(scores), np.array([[0, 6, 12, 45.0]]).T)
    np.testing.assert_allclose(found, [0, 2, 4, 15], rtol=0.15, atol=0.01)


def test_an_outlier_among_normal_flows_does_not_hide_known_attacks(detector):
    outlier = NORMAL[:1].assign(bytes_sent=1e15, ttl=255)
    recalibrated = detector.calibrate(pd.concat([NORMAL[:100], outlier]))
    assert recalibrated.evaluate(FRESH[FRESH.label == "flood"])["recall"] > 0.9


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (FLOWS[FLOWS.label == "flood"], {}, "needs normal rows"),
        (NORMAL, {"data.balance": 100}, "needs both"),
        (NORMAL[:1], {}, "at least 2 normal rows"),
        (FLOWS, {"data.scaling": "log"}, "must be log-only"),
        (FLOWS, {"training.epochs": 3}, "takes no training.epochs"),
    ],
)
def test_refusals(frame, settings, message):
    with pytest.raises(InputError, match=message):
        jaxids.train(frame, settings=settings)


def test_an_attack_left_out_of_nsl_kdd_is_caught(real_data):
    """Trees alone catch almost none of `back`, whose flows are ordinary but for their size."""
    flows = jaxids.read(real_data / "nsl-kdd" / "KDDTrain+_20Percent.txt")
    is_back = np.asarray(flows.labels == "back")
    assert jaxids.train(flows.take(~is_back)).predict(flows.take(is_back)).mean() > 0.8


def test_a_family_that_balancing_drops_lends_its_name_to_nothing():
    frame = pd.concat([FLOWS[FLOWS.label != "brute-force"], FLOWS[:1].assign(label="zero-day")])
    detector = jaxids.train(frame, settings=QUICK | {"data.balance": 100})
    assert "zero-day" not in detector.classes and detector.run.loss == "cross-entropy"
    named = np.array([*detector.classes[1:], "unknown"])[detector.family_scores(NORMAL).argmax(1)]
    assert (named == "unknown").mean() > 0.9


def test_the_trees_know_an_attack_on_ports_that_it_never_used():
    """Normal traffic has 20 ports, and the attack any others between them."""
    random = np.random.default_rng(0)
    usual = random.choice(np.arange(2, 60_000, 2), 20)
    frame = NORMAL.assign(label=np.arange(len(NORMAL)) % 4 == 0)
    odd = 2 * random.permutation(30_000)[: len(frame)] + 1
    frame["dest_port"] = np.where(frame.label, odd, random.choice(usual, len(frame)))
    trained = train(frame[["dest_port", "duration", "label"]])
    beside_usual = frame[:20].assign(dest_port=usual + 1)
    x = trained.encoder.transform(jaxids.read(beside_usual, schema=trained.schema))
    odds = trees.log_odds(trained.params.forest, recoding.for_trees(trained.params.recoding, x.T))
    assert (odds > 2).all()
