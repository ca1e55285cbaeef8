import signal
import threading

import numpy as np
import pytest

from jaxids.scorers import Stages

PATIENCE = 60  # seconds for which one thread waits for another
STEPS = 200_000


class Endless:
    """A task that goes on for long, unless it is abandoned."""

    def __init__(self):
        self.has_begun, self.steps = threading.Event(), 0

    def __call__(self, stages):
        def step(carry, number):
            self.has_begun.set()
            self.steps += 1
            return carry, carry

        return stages.scan("endless", step, np.zeros(1), STEPS)


def counting(start):
    return lambda stages: stages.scan("count", lambda x, number: (x + 1, x), np.int32(start), 3)


def test_results_come_in_the_order_of_the_tasks_whichever_ends_first():
    has_ended = [threading.Event() for _ in range(3)]

    def task(place):
        def run(stages):
            assert place == 2 or has_ended[place + 1].wait(PATIENCE)
            has_ended[place].set()
            return place, threading.current_thread() is threading.main_thread()

        return run

    assert Stages().side_by_side(*map(task, range(3))) == [(0, True), (1, False), (2, False)]


def test_scans_of_one_title_are_counted_one_at_a_time():
    counted, has_begun, has_ended = [], threading.Event(), threading.Event()

    def waiting_halfway(carry, number):
        if number == 2:
            has_begun.set()
            assert has_ended.wait(PATIENCE)
        return carry, carry

    def meanwhile(stages):
        assert has_begun.wait(PATIENCE)
        counting(0)(stages)
        has_ended.set()

    stages = Stages(count=lambda title, done, total: counted.append((done, total)))
    stages.side_by_side(lambda own: own.scan("count", waiting_halfway, np.zeros(1), 4), meanwhile)
    counting(0)(stages)
    assert counted == [(1, 4), (2, 4), (3, 4), (4, 4), (1, 3), (2, 3), (3, 3)]


def test_stages_of_one_title_resume_each_from_its_own_progress(tmp_path):
    def run(*starts):
        stages = Stages(folder=tmp_path)
        first, second, *nested = map(counting, starts)
        found = stages.side_by_side(first, second, lambda own: own.side_by_side(*nested))
        stages.save()
        return np.r_[found[0], found[1], *found[2]].tolist()

    assert run(0, 3, 6, 9) == list(range(12))
    assert run(50, 50, 50, 50) == list(range(12))


@pytest.mark.parametrize("place", ["first", "last", "nested"])
def test_an_error_abandons_the_other_tasks_and_is_the_one_raised(place):
    def failing(stages):
        assert endless.has_begun.wait(PATIENCE)
        raise OSError("the disk is full")

    endless = Endless()
    tasks = {
        "first": (failing, endless),
        "last": (endless, failing),
        "nested": (counting(0), endless, lambda stages: stages.side_by_side(failing)),
    }
    with pytest.raises(OSError, match="the disk is full"):
        Stages().side_by_side(*tasks[place])
    assert endless.steps < STEPS


def test_ctrl_c_abandons_the_other_tasks():
    def pressing(stages):
        assert endless.has_begun.wait(PATIENCE)
        signal.raise_signal(signal.SIGINT)

    endless, earlier = Endless(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Stages().side_by_side(pressing, endless)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert endless.steps < STEPS
