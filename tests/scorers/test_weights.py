import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

import jaxids
from jaxids.config.loading import load_config, loss_of
from jaxids.core import Model
from jaxids.errors import InputError
from jaxids.scorers.joint import fitting, trees
from jaxids.scorers.weights import row_weights
from jaxids.studies.methods.baselines import baseline

CLASSES, TARGETS = ("normal", "scan", "flood"), np.repeat([0, 1, 2], [16, 4, 1])


def test_class_weights():
    balanced = row_weights("balanced", CLASSES, TARGETS)
    np.testing.assert_allclose(balanced, compute_sample_weight("balanced", TARGETS))
    for rule, expected in [("square-root", [1, 2, 4]), ({"flood": 9}, [1, 1, 9])]:
        weights = row_weights(rule, CLASSES, TARGETS)
        np.testing.assert_allclose(weights / weights[0], np.array(expected)[TARGETS])
    assert row_weights(None, CLASSES, TARGETS, np.full(21, 3.0)) is None
    with pytest.raises(InputError, match="'Flood'; choose from: normal, scan, flood"):
        row_weights({"Flood": 2}, CLASSES, TARGETS)


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_the_focal_loss_is_as_published_and_has_a_gradient_where_it_is_sure(gamma):
    settings = {"training.loss": "focal", "training.gamma": gamma}
    loss = loss_of(load_config("rnn-gd", settings).training)
    model = Model(None, lambda scale, x: scale * x)
    logits, y = jnp.array([[1.0, 0, -1], [0, 2, 1], [200, 0, 0]]), np.array([0, 2, 0])
    p = np.asarray(jax.nn.softmax(logits))[np.arange(3), y]
    expected = -((1 - p) ** gamma) * np.log(p)
    np.testing.assert_allclose(loss(model, 1.0, logits, y), expected, atol=1e-6)
    assert np.isfinite(jax.grad(lambda scale: loss(model, scale, logits, y).sum())(1.0))


NETWORK = {"model": {"name": "mlp", "hidden": 4}, "training.evaluations": 300}


@pytest.mark.parametrize(
    "config",
    [load_config("rnn-gd", NETWORK), baseline("sklearn.linear_model:LogisticRegression", {})],
    ids=["network", "classifier"],
)
def test_a_heavy_class_is_flagged_more(config):
    frame = jaxids.simulate(600, 0)
    light, heavy = (
        jaxids.train(frame, config, settings={"training.class_weight.attack": weight})
        for weight in (0.02, 50)
    )
    assert heavy.predict(frame).mean() > light.predict(frame).mean() + 0.2


def test_the_default_balances_the_rows_that_are_left_after_thinning(monkeypatch):
    totals = []

    def boost(title, key, data, y, weights, *rest):
        totals.append((title, weights[y].sum()))
        raise InterruptedError

    monkeypatch.setattr(fitting, "MOST_NAMING_ROWS", 90)
    monkeypatch.setattr(fitting, "_novelty", lambda *arguments: None)
    monkeypatch.setattr(trees, "boost", boost)
    with pytest.raises(InterruptedError):
        jaxids.train(jaxids.simulate(2000, 0), settings={"training.class_weight": "balanced"})
    of_families = [total for title, total in totals if title == "families"]
    assert len(of_families) > 2
    np.testing.assert_allclose(of_families, 90 / len(of_families))


def test_a_scorer_that_would_ignore_weights_refuses_them():
    config = baseline("sklearn.neighbors:KNeighborsClassifier", {})
    with pytest.raises(InputError, match=r"takes no training\.class_weight"):
        jaxids.train("absent.csv", config, settings={"training.class_weight": "balanced"})


@pytest.mark.parametrize(
    ("config", "settings", "cause"),
    [
        ("rnn-gd", {"training.class_weight": {"attack": 0}}, "cannot be .*> 0"),
        ("autoencoder", {"data.train_on": "all"}, "learns from one class"),
        ("default", {"data.train_on": "normal"}, "normal rows alone: training.class_weight"),
    ],
)
def test_weights_that_could_have_no_effect_are_refused(config, settings, cause):
    with pytest.raises(InputError, match=cause):
        jaxids.train(
            "absent.csv", config, settings={"training.class_weight": "balanced"} | settings
        )


@pytest.mark.parametrize(("rule", "power"), [("balanced", 0), ("square-root", 0.5)])
def test_the_classifiers_rule_counts_only_the_rows_that_it_learns_from(rule, power):
    frame = jaxids.simulate(600, 0)
    X, y = frame.drop(columns="label"), (frame.label != "normal").to_numpy()
    is_kept = y | (np.arange(600) % 4 == 0)
    classifier = jaxids.FlowClassifier(baseline("naive-bayes", {}), class_weight=rule)
    priors = classifier.fit(X, y, 1.0 * is_kept).detector_.params.estimator.class_prior_
    totals = np.bincount(y[is_kept]) ** power
    np.testing.assert_allclose(priors, totals / totals.sum(), rtol=1e-5)
