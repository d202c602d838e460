"""Rivals, threads, signals and kill -9."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.relay import Reset
from support.stores import MIB

from tffs import Code

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
FORK = multiprocessing.get_context("fork")


@pytest.fixture(params=["minio", "gcs"])
def store(request):
    """moto does not check a condition and write in one step."""
    return request.getfixturevalue(request.param)


def start(store, statement):
    fs = f"tffs.filesystem({store.scheme!r}, **{store.options!r})"
    program = f"import tffs\nfs, root = {fs}, {store.root!r}\n{statement}"
    return subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE)


def append_lines(fs, uri, lines):
    while lines:
        try:
            with fs.open(uri, "ab") as file:
                file.write(lines[-1])
            lines.pop()
        except OSError as error:
            if error.code is not Code.ABORTED:
                raise


def test_eight_processes_append_to_one_object(store):
    lines = [[f"{writer}-{i}\n".encode() for i in range(3)] for writer in range(8)]
    rivals = [FORK.Process(target=append_lines, args=(store.fs, store / "f", own)) for own in lines]
    for rival in rivals:
        rival.start()
    for rival in rivals:
        rival.join()
    assert [rival.exitcode for rival in rivals] == [0] * 8
    assert sorted(store.get("f").splitlines(True)) == sorted(line for own in lines for line in own)
    assert store.leftovers() == []


def test_sixty_four_threads_nest_bulk_calls_while_the_process_forks(store):
    def work(number):
        folder = store / f"t{number}"
        store.fs.write_bytes(f"{folder}/d/f", b"%d" % number)
        store.fs.rename(f"{folder}/d", f"{folder}/e")
        assert (
            store.fs.read_ranges(f"{folder}/e/f", [(0, None), (-9, None)]) == [b"%d" % number] * 2
        )

    with ThreadPoolExecutor(64) as threads:
        results = threads.map(work, range(64))
        children = [FORK.Process(target=work, args=(64 + i,)) for i in range(4)]
        for child in children:
            child.start()
        list(results)
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0] * 4
    assert len(store.keys()) == 68


STATEMENTS = {
    "write": (f"fs.write_bytes(root + '/d/f', bytes({17 * MIB}))", {"d/f": bytes(17 * MIB)}),
    "append": ("with fs.open(root + '/d/f', 'ab') as f: f.write(b'new')", {"d/f": b"oldnew"}),
    "move": ("fs.rename(root + '/d', root + '/e')", {"e/f": b"old"}),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_kill_after_the_first_change_leaves_old_or_new(store, name):
    statement, new = STATEMENTS[name]
    store.put("d/f", b"old")

    def kill(request, forward):
        reply = forward(request)
        if request.method in ("PUT", "POST") and "uploads" not in request.query:
            process.kill()
            raise Reset
        return reply

    with store.watching(kill):
        process = start(store, statement)
        process.communicate()
    assert process.returncode == -signal.SIGKILL
    files = [entry for entry in store.fs.scandir(store.root, recursive=True) if not entry.is_dir]
    now = {entry.name: store.get(entry.name) for entry in files}
    assert now in ({"d/f": b"old"}, new, {"d/f": b"old"} | new)


@pytest.mark.parametrize("statement", ["fs.read_bytes(root + '/d/f')", STATEMENTS["write"][0]])
def test_ctrl_c_interrupts_and_leaves_nothing(store, statement):
    store.put("d/f", b"old")
    once, over = threading.Lock(), threading.Event()

    def interrupt(request, forward):
        if (len(request.body) > MIB or "range" in request.headers) and once.acquire(False):
            os.kill(process.pid, signal.SIGINT)
            over.wait(60 if request.method == "GET" else 0.2)
        return forward(request)

    with store.watching(interrupt) as requests:
        process = start(store, statement)
        assert b"KeyboardInterrupt" in process.communicate()[1]
        over.set()
    assert sum("range" in request.headers for request in requests) <= 1
    assert (store.contents(), store.leftovers()) == ({"d/f": b"old"}, [])


def test_a_forked_child_goes_on_with_a_listing(store, monkeypatch):
    client = store.fs.table.plugin.client
    parent, has_forked, list_page = os.getpid(), threading.Event(), client.list_page

    def short_page(*args, token=None, limit=2, **options):
        if token and os.getpid() == parent:
            has_forked.wait(20)
        return list_page(*args, token=token, limit=limit, **options)

    store.fs.write_many({store / name: b"" for name in "01234"})
    monkeypatch.setattr(client, "list_page", short_page)
    names = (entry.name for entry in store.fs.scandir(store.root))
    assert next(names) == "0"
    child = FORK.Process(target=lambda: sys.exit(list(names) != list("1234")))
    child.start()
    has_forked.set()
    child.join(20)
    assert (child.exitcode, list(names)) == (0, list("1234"))
