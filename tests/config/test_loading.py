import pytest

from jaxids import InputError
from jaxids.config.components import build
from jaxids.config.loading import load_config, parse_settings, shipped


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_config_loads_and_reloads_unchanged(name):
    config = load_config(name)
    assert (config.name, bool(config.description)) == (name, True)
    assert load_config(config) == config


@pytest.mark.parametrize("name", ["rnn-gd", "rnn-abc", "rnn-gd-paper", "rnn-abc-paper"])
def test_the_papers_two_methods(name):
    first, second = (load_config(name, {"method": method}) for method in ("I", "II"))
    assert (41 - len(first.data.drop), first.model["hidden"]) == (29, 21)
    assert (second, second.model["hidden"]) == (load_config(name), 41)


def test_overrides():
    pairs = ["optimizer.birds=12", "optimizer=chicken_swarm", "model.hidden=[4, 3]"]
    config = load_config("rnn-abc", parse_settings([*pairs, "training.batch = none"]))
    assert (config.optimizer["name"], config.optimizer["birds"]) == ("chicken_swarm", 12)
    assert list(config.model["hidden"]) == [4, 3]
    assert config.training.batch is None
    assert load_config("icso-rnn", {"select": "none"}).select is None
    assert load_config("rnn-gd-paper", {"training.evaluations": 99}).training.epochs is None


def test_a_file_extends_another_beside_it(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "rnn-abc"\nmodel.hidden = 5', "utf-8-sig")
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\noptimizer.sources = 7')
    config = load_config(tmp_path / "mine.toml")
    assert (config.name, config.model["hidden"], config.optimizer["sources"]) == ("mine", 5, 7)
    (tmp_path / "base.toml").write_text('extends = "mine.toml"')
    with pytest.raises(InputError, match="extends itself"):
        load_config(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("modle.hidden=3", "'modle'; choose from: model, optimizer"),
        ("model.hiden=3", "'hiden'; choose from: hidden, recurrent"),
        ("model.hidden=0", ">= 1"),
        ("model.weights=cubic", "choose from: log, linear"),
        ("model=forest", "choose from: gelenbe"),
        ("training.los=mse", "training.loss"),
        ("training.loss=hinge", "choose from: mse, cross-entropy"),
        ("training.batch=many", "training.batch cannot be 'many'"),
        ("training=3", "is a table"),
        ("optimizer.modification=2", "<= 1"),
        ("structure.optimizer.name=ants", "choose from: gradient"),
        ("finetune.optimizer.name=ants", "choose from: gradient"),
        ("method=III", "choose from: II, I"),
        ("sequence.host=a", "must also set sequence.time"),
        ("model=no.such:thing", "cannot import"),
        ("optimizer=absent.py:mine", "there is no file .*absent.py"),
        ("optimizer=mine.py", "or your own as file.py:function"),
        ("hidden", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_valid_ones(setting, message):
    with pytest.raises(InputError, match=message):
        load_config("rnn-abc", parse_settings([setting]))


def test_methods_are_tables():
    with pytest.raises(InputError, match="methods cannot be"):
        load_config({"extends": "rnn-gd", "methods": {"I": 3}}, {"method": "I"})


def test_a_name_means_the_same_with_hyphens_or_underscores():
    assert load_config("optinet", {"select": "woa_sa"}) == load_config("optinet")
    assert load_config("rnn-abc", {"optimizer": "bee-colony"}) == load_config("rnn-abc")


def test_none_unsets_a_setting_of_a_component():
    assert load_config("optinet", parse_settings(["select.keep=none"])).select["keep"] is None


def test_equal_settings_build_one_object():
    assert build("model", "gelenbe") is build("model", {"name": "gelenbe", "hidden": 41})


@pytest.mark.parametrize(
    "settings", [{"training.evaluations": 99}, {"training": {"evaluations": 99}}]
)
def test_evaluations_replace_earlier_epochs_however_they_are_written(settings):
    extending = load_config({"extends": "optinet", "training": {"evaluations": 99}})
    for config in (load_config("optinet", settings), extending):
        assert (config.training.evaluations, config.training.epochs) == (99, None)


@pytest.mark.parametrize("key", ["joint.trees", "joint.components", "joint.ramps"])
def test_a_size_that_could_never_fit_is_refused(key):
    with pytest.raises(InputError, match=f"{key} cannot be 1000000000"):
        load_config("default", {key: 10**9})
