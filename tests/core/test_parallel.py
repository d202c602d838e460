"""The pool, and the whole core under threads, fork and Ctrl-C."""

import errno
import gc
import os
import signal
import threading
import time
import weakref

import pytest
from core.helpers import in_child, run_python

import tffs
from tffs import parallel, scheduling

forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def wait_to_be_cancelled():
    while True:
        parallel.check_cancelled()
        threading.Event().wait(0.001)


def test_collect_keeps_order_and_runs_exactly_its_limit_at_once():
    barrier, threads = threading.Barrier(4), set()

    def double(number):
        threads.add(threading.get_ident())
        barrier.wait()
        return 2 * number

    assert parallel.collect(double, range(40), 4) == list(range(0, 80, 2))
    assert len(threads) == 4


def test_the_first_error_stops_the_rest_and_is_raised_once_all_is_quiet():
    running, caller = [], threading.current_thread()
    barrier, items = threading.Barrier(4), iter(range(1000))

    def work(number):
        running.append(number)
        try:
            barrier.wait()
            if threading.current_thread() is caller:
                raise KeyError("first")
            wait_to_be_cancelled()
        finally:
            running.remove(number)

    with pytest.raises(KeyError, match="first"):
        parallel.each(work, items, 4)
    assert (running, next(items)) == ([], 4)


@pytest.mark.parametrize("threads", [0, 2])
def test_nested_bulk_calls_finish_however_few_threads_there_are(threads, monkeypatch):
    monkeypatch.setattr(parallel, "MAX_THREADS", threads)
    monkeypatch.setattr(parallel, "_pool", parallel._Pool())

    def leaves(depth):
        return sum(parallel.collect(leaves, [depth - 1] * 6, 6)) if depth else 1

    assert leaves(4) == 6**4


def test_cancelling_stops_nested_work_but_not_shielded_work():
    has_begun, cleaned = threading.Event(), []

    def work():
        try:
            parallel.each(lambda _: has_begun.set(), iter(int, 1), 3)
        finally:
            with parallel.shielded():
                parallel.each(cleaned.append, range(5), 3)

    task = parallel.Task(work)
    has_begun.wait()
    parallel.cancel([task])
    assert (task.error.errno, len(cleaned)) == (errno.ECANCELED, 5)


class Buffer:
    def fail(self, *_):
        raise OSError(errno.EIO, "failed")


def fail_in_bulk(buffer):
    parallel.each(buffer.fail, range(8), 4)


def fail_in_a_task(buffer):
    parallel.Task(buffer.fail, start=False).result()


def cancel_a_task(buffer):
    task = parallel.Task(buffer.fail, start=False)
    parallel.cancel([task])


@pytest.mark.parametrize("work", [fail_in_bulk, fail_in_a_task, cancel_a_task])
def test_no_cycle_keeps_a_buffer_alive(work):
    freed = threading.Event()
    gc.disable()
    try:
        weakref.finalize(buffer := Buffer(), freed.set)
        try:  # noqa: SIM105 - `suppress` would hold the error.
            work(buffer)
        except OSError:
            pass
        del buffer
        assert freed.wait(30)
    finally:
        gc.enable()


def test_ctrl_c_at_any_moment_leaves_no_work_running():
    code = """
        import functools, random, signal, threading, time
        from tffs import parallel
        random.seed(0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        def work(running, number):
            if threading.current_thread() is not threading.main_thread():
                running.append(number), time.sleep(0.0002), running.pop()
        for _ in range(150):
            try:
                running = []
                signal.setitimer(signal.ITIMER_REAL, random.uniform(0.00001, 0.002))
                parallel.each(functools.partial(work, running), iter(int, 1), 8)
            except KeyboardInterrupt:
                assert not running
        print("done")
    """
    assert run_python(code) == "done"


def test_work_can_start_while_the_interpreter_ends():
    code = """
        import atexit, threading
        from tffs import parallel
        class Late:
            def __del__(self, parallel=parallel, write=os.write):
                self.stuck.wait()
                write(1, bytes(parallel.collect(ord, "late", 4)))
        late, has_begun = Late(), threading.Event()
        names = {"begin": has_begun.set, "wait": threading.Event().wait}
        late.stuck = parallel.Task(eval, "begin() or wait()", names)
        has_begun.wait()
        atexit.register(lambda: print(parallel.collect(abs, [-1, -2], 2), flush=True))
    """
    assert run_python(code) == "[1, 2]\nlate"


@forks
def test_a_child_neither_runs_nor_waits_for_its_parents_tasks():
    may_end, ran = threading.Event(), []
    tasks = [parallel.Task(may_end.wait), parallel.Task(ran.append, 1, start=False)]

    def child():
        for task in tasks:
            task.wait()
            assert task.error.errno == errno.ECANCELED
        assert not ran
        assert parallel.collect(abs, [-1, -2], 2) == [1, 2]

    try:
        in_child(child)
    finally:
        may_end.set()
    assert [task.result() for task in tasks] == [True, None]


def exercise(directory, rounds):
    tffs.makedirs(f"{directory}/d")
    for number in range(rounds):
        with tffs.open(f"{directory}/d/f", "w") as file:
            file.write(text := f"{directory} {number}")
        tffs.copy(f"{directory}/d", f"{directory}/e")
        assert tffs.read_bytes(*tffs.glob(f"{directory}/e/*")) == text.encode()
    tffs.rmtree(directory)


def test_64_threads_on_one_filesystem_and_one_reader(root):
    tffs.write_bytes(f"{root}/shared", content := bytes(range(256)) * 64)
    barrier = threading.Barrier(64)

    def work(number):
        barrier.wait()
        exercise(f"{root}/common/{number}", rounds=2)
        assert reader.read_at(number * 255, 300) == content[number * 255 :][:300]

    with tffs.open(f"{root}/shared", "rb") as reader:
        parallel.each(work, range(64), 64)
    assert tffs.listdir(f"{root}/common") == []


@forks
def test_fork_while_other_threads_are_at_work(root):
    is_over = threading.Event()

    def work(number):
        while not is_over.is_set():
            exercise(f"{root}/{number}", rounds=1)

    def child():
        signal.alarm(60)
        parallel.each(lambda n: exercise(f"{root}/child{n}", rounds=1), range(2), 2)

    exercise(f"{root}/first", rounds=2)
    tasks = [parallel.Task(work, number) for number in range(4)]
    try:
        for _ in range(10):
            in_child(child)
    finally:
        is_over.set()
    assert [task.result() for task in tasks] == [None] * 4


def test_shared_work_leaves_no_thread_tied_to_a_core():
    cores = os.sched_getaffinity(0)

    def masks(*steps, may_share_core=True):
        together = threading.Barrier(8, timeout=60)

        def look(_):
            for step in (*steps, together.wait):
                step()
            return os.sched_getaffinity(0)

        return parallel.collect(look, range(8), 8, may_share_core=may_share_core)

    assert sum(len(mask) == 1 for mask in masks(scheduling.share_core)) >= 7
    assert masks() == masks(scheduling.share_core, scheduling.leave_core) == [cores] * 8
    assert masks(scheduling.share_core, may_share_core=False) == [cores] * 8


def test_nested_bulk_calls_get_no_more_threads_than_there_are_descriptors_for(monkeypatch):
    monkeypatch.setattr(parallel.os, "sysconf", lambda _: 100)
    monkeypatch.setattr(parallel, "_pool", parallel._Pool())
    threads = set()

    def work(_):
        threads.add(threading.get_ident())
        time.sleep(0.005)

    parallel.each(lambda _: parallel.each(work, range(10), 10), range(10), 10)
    assert 10 < len(threads) <= 21
