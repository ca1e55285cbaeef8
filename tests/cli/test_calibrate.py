import pytest

import jaxids

FRESH = jaxids.simulate(6000, 1)


def elsewhere(flows):
    """Normal traffic of another network, unlabelled."""
    normal = flows[flows.label == "normal"].drop(columns="label")
    return normal.assign(ttl=normal.ttl + 100, recent_flows=normal.recent_flows * 3)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrate") / "ids"
    settings = {"joint.trees": 40, "training.evaluations": 900}
    jaxids.train(jaxids.simulate(6000, 0), settings=settings).save(folder)
    return folder


@pytest.fixture
def calibrate(cli, saved, tmp_path):
    def run(frame, *options):
        frame.to_csv(tmp_path / "own.csv", index=False)
        return cli("calibrate", saved, tmp_path / "own.csv", "--out", tmp_path / "new", *options)

    return run


def test_it_restores_the_rate_on_another_network(calibrate, saved, tmp_path):
    outcome = calibrate(elsewhere(jaxids.simulate(20_000, 1)))
    assert outcome.status == 0 and "all are taken as normal" in outcome.err
    before, after = jaxids.load(saved), jaxids.load(tmp_path / "new")
    later = elsewhere(jaxids.simulate(20_000, 2))
    assert before.predict(later).mean() > 0.1
    assert after.predict(later).mean() == pytest.approx(0.01, abs=0.006)
    assert (before.score(later) == after.score(later)).all()


def test_attacks_are_left_out(calibrate):
    outcome = calibrate(FRESH, "--far", 0.05, "--json")
    normal = int((FRESH.label == "normal").sum())
    assert outcome.json["calibration"] == pytest.approx(
        {"asked": 0.05, "holds": 0.05, "rows": normal}, abs=1e-3
    )
    assert f"left out {len(FRESH) - normal:,} rows" in outcome.err


def test_too_few_rows(calibrate):
    assert "The rate that holds is 5%" in calibrate(elsewhere(FRESH)[:19]).err


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRESH[FRESH.label == "flood"], [], "no normal row"),
        (FRESH.assign(label=["red", "blue"] * 3000), [], "no usable labels"),
        (FRESH, ["--far", "1"], "between 0 and 1"),
    ],
)
def test_refusals_save_nothing(calibrate, tmp_path, frame, options, message):
    outcome = calibrate(frame, *options)
    assert outcome.status == 1 and message in outcome.err and not (tmp_path / "new").exists()


def test_train_takes_a_rate_and_unlabelled_normal_traffic(cli, tmp_path):
    elsewhere(FRESH).to_csv(tmp_path / "own.csv", index=False)
    options = "--all-normal", "--far", 0.1, "--set", "training.evaluations=900", "--json"
    result = cli("train", tmp_path / "own.csv", "--out", tmp_path / "ids", *options).json
    assert result["calibration"]["asked"] == 0.1
    assert result["metrics"]["far"] == pytest.approx(0.1, abs=0.06)  # on only 836 rows
    others = elsewhere(jaxids.simulate(20_000, 2))
    assert jaxids.load(tmp_path / "ids").predict(others).mean() == pytest.approx(0.1, abs=0.04)
