import jax
import numpy as np
import pytest

import jaxids
from jaxids.errors import InputError

FRAME, FRESH = jaxids.simulate(1500, 0), jaxids.simulate(3000, 1)
SMALL = {"model.hidden": 4, "training.evaluations": 900}


@pytest.fixture(scope="module")
def detector():
    return jaxids.train(FRAME, "autoencoder", far=0.05, settings=SMALL)


def test_it_finds_attacks_at_the_rate_asked_for(detector):
    found = detector.evaluate(FRESH)
    assert found["far"] < 0.08 and found["auc"] > 0.85
    assert set(detector.assess(FRESH).family) == {"normal", "unknown"}


def test_the_score_is_the_logarithm_of_the_error(detector):
    x = detector.encoder.transform(detector.read(FRESH))
    hidden, output = (jax.device_get(detector.params[name]) for name in ("hidden", "output"))
    code = np.maximum(hidden["weights"] @ x.T + hidden["bias"], 0)
    errors = ((output["weights"] @ code + output["bias"] - x.T) ** 2).mean(axis=0)
    np.testing.assert_allclose(detector.score(FRESH), np.log(errors), atol=1e-3)


def test_nothing_is_fitted_on_an_attack(detector):
    changed = FRAME.copy()
    changed.loc[changed.label != "normal", "bytes_sent"] *= 1000
    other = jaxids.train(changed, "autoencoder", far=0.05, settings=SMALL)
    assert (other.encoder, other.threshold) == (detector.encoder, detector.threshold)
    assert (detector.seen, detector.run.loss) == ((), "reconstruction error")


def test_a_saved_one_alerts_and_names_the_odd_column(detector, tmp_path):
    detector.save(tmp_path)
    odd = FRESH[FRESH.label == "normal"][:50].assign(bytes_sent=10**15)
    loaded = jaxids.load(tmp_path)
    assert (loaded.score(odd) == detector.score(odd)).all()
    assert loaded.explain(odd, count=1).column.tolist() == ["bytes_sent"] * 50


def test_the_commands_train_it_on_unlabelled_flows_and_detect_with_it(cli, tmp_path):
    quiet, fresh, out = (tmp_path / name for name in ("quiet.csv", "fresh.csv", "ids"))
    FRAME[FRAME.label == "normal"].drop(columns="label").to_csv(quiet, index=False)
    FRESH.drop(columns="label").to_csv(fresh, index=False)
    settings = [f"--set={key}={value}" for key, value in SMALL.items()]
    trained = cli("train", quiet, "--all-normal", "--config=autoencoder", *settings, "--out", out)
    assert trained.status == 0, trained.err
    found = cli("detect", out, fresh, "--alerts-only", "--json").json
    assert found["alerts"] == jaxids.load(out).predict(fresh).sum() > 100


def test_a_swarm_trains_it():
    settings = SMALL | {"optimizer": "grey_wolf", "training.batch": None}
    run = jaxids.train(FRAME, "autoencoder", settings=settings).run
    assert run.train_loss < 0.9 * run.curve[0][2]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"far": None}, "no threshold of its own"),
        ({"training.loss": "focal"}, "training.loss is mse"),
        ({"select": "ifmi"}, "normal rows alone: the selector ifmi"),
        ({"classes": "families", "data.train_on": "all"}, "cannot tell families apart"),
    ],
)
def test_what_it_cannot_follow_is_refused_before_reading(settings, cause):
    with pytest.raises(InputError, match=cause):
        jaxids.train("absent.csv", "autoencoder", settings=settings)
