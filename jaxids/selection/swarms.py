"""Each gradient-free optimizer as a selector, which takes that optimizer's settings as its own."""

import inspect
from collections.abc import Callable
from typing import Any

from jaxids.core import Optimizer
from jaxids.core.settings import checked
from jaxids.optimizers import OPTIMIZERS
from jaxids.selection.selector import Selector
from jaxids.selection.wrapper import wrapper


def searching_with(make_optimizer: Callable[..., Optimizer]) -> Callable[..., Selector]:
    """`wrapper` with the optimizer's settings in place of its argument `optimizer`."""
    shared = dict(inspect.signature(wrapper).parameters)
    own = dict(inspect.signature(make_optimizer).parameters)
    del shared["optimizer"], own["refresh"]  # a search over columns has no minibatches

    def make_selector(**settings: Any) -> Selector:
        optimizer = make_optimizer(**{name: settings.pop(name) for name in own if name in settings})
        return wrapper(optimizer, **settings)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (shared | own).values()]
    vars(make_selector)["__signature__"] = inspect.Signature(parameters)
    make_selector.__name__ = name = make_optimizer.__name__
    make_selector.__doc__ = f"`wrapper` with the optimizer `{name}`, and the settings of both."
    return checked(make_selector)


# A mask has no gradient, "woa-sa" has settings of its own, and `wrapper` takes any other.
SWARMS = {
    name.replace("_", "-"): searching_with(make_optimizer)
    for name, make_optimizer in OPTIMIZERS.items()
    if name not in ("gradient", "woa_sa", "evosax")
}
