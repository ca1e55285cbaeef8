"""`use_cores` and `side_by_side`, in a new process each time that JAX has to start."""

import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import joblib
import pytest

import jaxids
from jaxids.core.devices import all_devices, side_by_side

ON_THREE = """
import json, os, jax, jax.numpy as jnp, numpy as np, jaxids
from jaxids.core.devices import all_devices, side_by_side

def after(*count):
    try:
        jaxids.use_cores(*count)
    except jaxids.InputError as error:
        return str(error)
    return jax.config.values["jax_num_cpu_devices"]

os.environ["XLA_FLAGS"], flags = "--xla_force_host_platform_device_count=5", os.environ["XLA_FLAGS"]
found = {"flagged": after()}
os.environ["XLA_FLAGS"] = flags
found |= {"early": [after(), after(3), after()], "devices": jax.device_count()}
found["late"] = [after(3), after(), after(2)]

@jax.jit
def roots(items, factor):
    def total(items):
        results = side_by_side(lambda item, f: f * jnp.sqrt(item), items, 7, all_devices(), factor)
        return results.sum(), results

    return jax.grad(total, has_aux=True)(items)

items = np.arange(1, 9, dtype="f4") ** 2
found["whole"] = np.array(roots(items, 2.0)[1]).tolist()
found["gradient"] = np.array(roots(items, 2.0)[0]).tolist()
items[3] = -1
found["failed"] = np.array(roots(items, 2.0)[1]).tolist()
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found():
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    del environment["JAX_NUM_CPU_DEVICES"]
    command = [sys.executable, "-c", ON_THREE]
    return json.loads(subprocess.check_output(command, env=environment))


def test_every_core_is_taken_unless_a_number_is_given_or_set_already(found):
    assert found["flagged"] == -1  # left to the flag
    assert found["early"] == [joblib.cpu_count(), 3, 3]
    assert found["devices"] == 3


def test_a_late_call_is_refused_unless_it_would_change_nothing(found):
    same, unsaid, other = found["late"]
    assert same == unsaid == 3
    assert "before any computation" in other


@pytest.mark.parametrize("count", [0, -1, 1.5, "all"])
def test_a_wrong_count_is_refused(count):
    with pytest.raises(jaxids.InputError, match="use_cores count cannot be"):
        jaxids.use_cores(count)


def test_results_keep_the_order_of_their_items_and_spare_ones_do_nothing(found):
    assert found["whole"] == pytest.approx([2, 4, 6, 8, 10, 12, 14])
    assert found["gradient"] == pytest.approx([1 / n for n in range(1, 8)] + [0])


def test_an_item_that_fails_spoils_no_other(found):
    assert found["failed"] == pytest.approx([2, 4, 6, float("nan"), 10, 12, 14], nan_ok=True)


def test_an_error_in_the_function_reaches_the_caller():
    def refusing(item):
        raise jaxids.InputError("no such item")

    with pytest.raises(jaxids.InputError, match="no such item"):
        jax.eval_shape(lambda: side_by_side(refusing, jnp.zeros(2), 2, all_devices()))
