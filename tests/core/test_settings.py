import jax
import numpy as np
import pytest

from jaxids.core import Optimizer
from jaxids.core.settings import Count, Positive, checked
from jaxids.errors import InputError
from jaxids.optimizers import whale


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
