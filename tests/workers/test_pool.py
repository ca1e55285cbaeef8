import concurrent.futures
import os
import threading
import time

import cloudpickle
import psutil
import pytest

from jaxids.errors import InputError
from jaxids.workers import Lost, Workers, inside, machine
from jaxids.workers.processes import Processes
from jaxids.workers.schedule import Order, Schedule


class Flaky(concurrent.futures.ThreadPoolExecutor):
    """Loses the calls with these numbers, and its data with them, and counts the data sent."""

    def __init__(self, *lost):
        super().__init__(1)
        self.lost, self.calls, self.sent = lost, 0, 0

    def submit(self, function, name, packed, call):
        self.calls, self.sent = self.calls + 1, self.sent + (packed is not None)
        if self.calls in self.lost:
            return super().submit(self._die)
        return super().submit(function, name, packed, call)

    def _die(self):
        inside._kept.clear()
        raise concurrent.futures.BrokenExecutor("no module named jaxids")


def test_the_data_is_sent_once_and_kept_between_rounds():
    with Flaky() as executor, Workers(1, executor) as workers:
        workers.share([])
        for tasks in ([1, 2], [3]):
            *_, (_, seen) = workers.map(lambda seen, task: seen.append(task) or seen, tasks)
        assert (seen, executor.sent) == ([1, 2, 3], 1)
        inside._kept.clear()  # as when the executor replaces a process
        assert list(workers.map(lambda seen, task: seen, [4])) == [(4, [])]


def test_a_lost_task_starts_again_once():
    with Flaky(1, 2, 4) as executor, Workers(1, executor) as workers:
        workers.share(10)
        results = dict(workers.map(pow, [1, 2, 3]))
    assert results.pop(1) == Lost("its worker was lost: no module named jaxids")
    assert results == {2: 100, 3: 1000}


def test_an_error_comes_back_and_what_cannot_travel_is_named():
    with Flaky() as executor, Workers(1, executor) as workers:
        with pytest.raises(ZeroDivisionError):
            list(workers.map(lambda _, task: 1 / task, [0]))
        with pytest.raises(TypeError, match=r"cannot be sent back: .*lock"):
            list(workers.map(lambda *_: threading.Lock(), [0]))
        workers.share(threading.Lock())
        with pytest.raises(InputError, match=r"cannot be sent to the cluster: .*lock"):
            list(workers.map(pow, [1]))


@pytest.mark.parametrize(
    ("tasks", "seconds", "room", "data"),
    [(1, 60, 8, None), (9, 0.5, 8, None), (9, 60, 1, None), (9, 60, 8, threading.Lock())],
    ids=["one task", "little work", "little memory", "data that cannot travel"],
)
def test_this_process_does_the_work_in_order(monkeypatch, tasks, seconds, room, data):
    monkeypatch.setattr(machine, "usable_cores", lambda: 8)
    monkeypatch.setattr(machine, "workers_in_memory", lambda _: room)
    done = []
    with Workers() as workers:
        workers.share(data)
        for task in range(tasks):
            workers.submit(lambda _, task: done.append(task), task, task % 2, seconds)
        list(workers.results())
    assert done == list(range(tasks))


@pytest.mark.parametrize("count", [0, -1, 1.5])
def test_a_wrong_count_is_refused(count):
    with pytest.raises(InputError, match=f"workers cannot be {count}"):
        Workers(count)


@pytest.mark.parametrize("cluster", ["head:8786", "tcp", "tcp://", object()])
def test_what_is_no_address_or_executor_is_refused(cluster):
    with pytest.raises(InputError, match="given by its address"):
        Workers(cluster=cluster)


def test_work_that_an_error_cut_short_does_not_turn_up_in_the_next():
    with Workers(1) as workers:
        with pytest.raises(ZeroDivisionError):
            list(workers.map(lambda _, task: 1 / task, [0, 1, 2]))
        workers.share(10)
        assert list(workers.map(pow, [3])) == [(3, 1000)]


def test_a_crash_is_noticed_though_the_task_has_left_a_fork_behind(tmp_path):
    def crash(_, file):
        if child := os.fork():
            file.write_text(str(child))
        else:
            time.sleep(120)
        os._exit(1)

    processes, sent = Processes(), [({}, None), (crash, tmp_path / "child")]
    try:
        future = processes.submit(0, inside.perform, "name", *map(cloudpickle.dumps, sent))
        assert isinstance(future.exception(60), concurrent.futures.BrokenExecutor)
    finally:
        psutil.Process(int((tmp_path / "child").read_text())).kill()
        processes.close()


def shared_out(tasks):
    """Each of two workers' tasks, which are given by their seconds."""
    schedule, taken = Schedule(), ([], [])
    for number, seconds in enumerate(tasks):
        schedule.add(Order(print, None, seconds, seconds, number))
    while schedule:
        worker = int(sum(taken[1]) < sum(taken[0]))
        taken[worker].append(schedule.take_for(worker, 2).seconds)
    return taken


def test_workers_keep_to_their_kind_and_finish_together():
    assert shared_out([1, 2, 5] * 6) == ([5] * 5, [2] * 6 + [1] * 6 + [5])
    assert list(map(sum, shared_out([1] * 100 + [60] * 3))) == [140, 140]


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_cgroup_limits_the_workers(tmp_path, monkeypatch, line, file):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "WORKER_BYTES", 2**26)
    (tmp_path / "own").write_text(f"{line}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(str(machine.psutil.Process().memory_info().rss + 7 * 2**25))
    assert machine.workers_in_memory(0) == 3
    assert machine.workers_in_memory(2**26) == 0


def test_each_worker_sees_one_of_the_visible_cards(monkeypatch):
    monkeypatch.setattr(machine.jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(machine.jax, "local_device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert machine.cores_or_cards() == 2
    assert [machine.card_of(n)["CUDA_VISIBLE_DEVICES"] for n in range(3)] == ["3", "5", "3"]
