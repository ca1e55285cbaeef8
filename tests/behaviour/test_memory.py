import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxids.behaviour.keys import Groups, combine, of_text
from jaxids.behaviour.memory import Counter, Memory

EVENTS = st.lists(
    st.tuples(st.integers(0, 3), st.floats(0, 50), st.integers(-2, 9)), min_size=1, max_size=40
)


@settings(max_examples=60, deadline=None)
@given(EVENTS, st.integers(0, 40))
def test_counts_equal_a_plain_loop_over_the_past_in_any_order_of_time(events, cut):
    expected = []
    for row, (key, time, _) in enumerate(events):
        period = int(time / 10)
        shares = {period: 1, period - 1: period + 1 - time / 10}
        past = (event for event in events[: row + 1] if event[0] == key)
        expected.append(sum(weight * shares.get(int(at / 10), 0) for _, at, weight in past))

    keys, times, weights = map(np.array, zip(*events, strict=True))
    counter = Counter(window=10, capacity=100)
    parts = slice(cut), slice(cut, None)
    counts = [counter.add(combine(keys)[part], times[part], weights[part]) for part in parts]
    np.testing.assert_allclose(np.concatenate(counts), expected, atol=1e-9)


def test_keys_of_one_row_push_out_only_one_another():
    memory = Memory(100, "value")
    repeated = combine(np.array([-1, -1]))
    place = memory.places(Groups(repeated))
    memory.columns["value"][place] = 7
    for block in range(50):
        memory.places(Groups(combine(80 * block + np.arange(80))))
        memory.end_block()
        assert len(memory.keys) <= 281
    place = memory.places(Groups(repeated))
    assert memory.columns["value"][place] == 7


def test_an_address_has_the_same_key_beside_any_others():
    alone = of_text(pa.array(["10.0.0.1"]))
    keys = of_text(pa.array(["10.0.0.1", "10.0.0.10", "2001:db8:0:1:2:3:4:5", "é" * 100]))
    assert keys[0] == alone[0]
    assert len(set(keys)) == 4


def test_keys_stay_as_saved_habits_have_them():
    assert combine(of_text(pa.array(["10.0.0.1"])), np.array([443])).tolist() == [38205057644838]
