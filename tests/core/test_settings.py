import inspect

import jax
import numpy as np
import pytest

from jaxids.core import Optimizer
from jaxids.core.settings import Count, Positive, checked, origin
from jaxids.errors import InputError
from jaxids.models import MODELS
from jaxids.optimizers import OPTIMIZERS, whale
from jaxids.selection import SELECTORS


@checked
def factory(
    sizes: Count | tuple[Count, ...] = 1, rate: Positive = 1, inner: Optimizer | None = None
):
    return sizes, rate, inner


def test_numpy_numbers_lists_and_objects_are_taken():
    inner = whale()
    assert factory(np.int64(3), np.float32(0.5), inner) == (3, 0.5, inner)
    assert factory([np.int64(3), 4], inner=None) == ((3, 4), 1, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sizes": 2.5}, "factory sizes cannot be 2.5"),
        ({"sizes": (3, 0)}, ">= 1"),
        ({"rate": np.float32(-1)}, "> 0"),
        ({"rate": np.inf}, "finite"),
        ({"rate": np.nan}, "nan"),
        ({"inner": whale}, "expected Optimizer"),
        ({"size": 1}, "choose from: sizes, rate, inner"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        factory(**settings)


def test_only_continuous_settings_may_be_traced():
    assert jax.grad(lambda rate: 2 * factory(rate=rate)[1])(1.0) == 2
    with pytest.raises(InputError, match="sizes decides what is compiled"):
        jax.vmap(factory)(np.arange(3))


@pytest.mark.parametrize("make", [*MODELS.values(), *OPTIMIZERS.values(), *SELECTORS.values()])
def test_every_factory_is_checked(make):
    for name in inspect.signature(make).parameters:
        others = {"optimizer": whale()} if make is SELECTORS["wrapper"] else {}
        with pytest.raises(InputError, match=f"{make.__name__} {name}"):
            make(**others | {name: -1})


def test_a_misspelt_choice_lists_the_right_ones():
    with pytest.raises(InputError, match="logit, linear"):
        MODELS["elman"](output="logit s")
    for objectives in ("misses", ["error", "false-alarms"]):
        with pytest.raises(InputError, match="a list that chooses from: error, columns, misses"):
            SELECTORS["nsga2"](objectives=objectives)


def test_a_component_knows_its_origin_until_it_is_changed():
    model = MODELS["dnn"]([4, 2])
    assert origin(model) == (MODELS["dnn"], {"hidden": (4, 2)})
    assert origin(SELECTORS["cfs"](3)) == (SELECTORS["cfs"], {"keep": 3})
    assert origin(model._replace(upper=1.0)) is None
    assert origin(object()) is None
