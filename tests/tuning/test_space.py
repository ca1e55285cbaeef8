import pytest

from jaxids import InputError
from jaxids.config.loading import load_config, shipped
from jaxids.problems import logarithmic, one_of, real, whole, whole_logarithmic
from jaxids.tuning.space import examples, setting_of, space_for

CONFIG = load_config("rnn-gd")


def test_a_file_and_a_table_say_the_same(tmp_path):
    file = tmp_path / "space.toml"
    file.write_text(
        'far = "real: 0.01 .. 0.1"\nmodel.hidden = [8, [8, 4]]\n"training.batch" = "none, 64"\n'
        '[optimizer]\nrate = "log:1e-3..1"\nrule = "adam,sgd"\nrefresh = "whole:1..4"\n'
        '[training]\nevaluations = "whole-log:100..10_000"\n',
        encoding="utf-8-sig",
    )
    table = {
        "far": real(0.01, 0.1),
        "model.hidden": one_of([8, [8, 4]]),
        "training.batch": one_of(["none", 64]),
        "optimizer.rate": logarithmic(0.001, 1),
        "optimizer.rule": one_of(["adam", "sgd"]),
        "optimizer.refresh": whole(1, 4),
        "training.evaluations": whole_logarithmic(100, 10_000),
    }
    assert space_for(CONFIG, file).dimensions == space_for(CONFIG, table).dimensions == table


@pytest.mark.parametrize(
    "name, text, values",
    [
        ("model.hidden", "16, 32, [32, 16]", [16, 32, [32, 16]]),
        ("model.hidden", "[16,8],[32,16]", [[16, 8], [32, 16]]),
        ("optimizer.rule", "[adam, lion]", ["adam", "lion"]),
        ("model", "elman,{name='mlp',hidden=4}", ["elman", {"name": "mlp", "hidden": 4}]),
    ],
)
def test_a_typed_list_may_hold_lists_and_tables(name, text, values):
    assert space_for(CONFIG, {name: text}).dimensions == {name: one_of(values)}


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_config_has_a_valid_default_space_around_its_own_sizes(name):
    config = load_config(name)
    space = space_for(config, None)
    assert len(space.dimensions) >= 3 and examples(config, space)
    hidden = setting_of(config, "model.hidden")
    assert space.dimensions["model.hidden"].share(hidden) == 0.5


def test_a_setting_may_belong_to_a_component_that_the_space_chooses():
    space = {"optimizer": ["whale", "woa_sa"], "optimizer.whales": "whole:4..9"}
    assert examples(CONFIG, space_for(CONFIG, space))[-1].optimizer["whales"] == 9


@pytest.mark.parametrize(
    "space, message",
    [
        ({"optimizer.speed": "real:0..1"}, "setting 'speed'; choose from: rule, rate"),
        ({"rate": "real:0..1"}, "unknown setting 'rate'; choose from: model, optimizer"),
        ({"optimizer.rule": "adam,eve"}, "'eve'; choose from: sgd, adam"),
        ({"optimizer.rate": "real:0..1"}, "rate cannot be 0"),
        ({"optimizer.rate": "0.01..0.1"}, "one of: real, log, whole, whole-log"),
        ({"optimizer.rate": 0.01}, "cannot be searched over '0.01'"),
        ({"optimizer.rate": "exp:1..2"}, "kind of range 'exp'; choose from: real"),
        ({"optimizer.rate": "log:1..0.1"}, "optimizer.rate=log:1..0.1: a range must rise"),
        ({"model.hidden": "real:8..64"}, "hidden cannot be 8.0"),
        ({"model": ["mlp", "lstm"], "model.start": ["glorot"]}, "unknown lstm setting 'start'"),
        ({"data.holdout": "real:0.1..0.5"}, "must be the same in every trial"),
        ({"data": [{"holdout": 0.5}]}, "must be the same in every trial"),
        ("missing.toml", "a dict of settings or a TOML file"),
    ],
)
def test_mistakes_are_refused_with_the_valid_choices(space, message):
    with pytest.raises(InputError, match=message):
        space_for(CONFIG, space)
