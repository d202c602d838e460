"""When a writer publishes, on a plugin that does so at sync and close."""

import asyncio
import contextlib
import errno
import gc
import gzip
import io
import signal
import threading
import zipfile

import fsspec
import pytest
from core.helpers import PRELUDE, in_child, run_python
from core.plugins import Staged, StagedWriter, Watched

import tffs


class Boom(Exception):
    pass


def boom():
    raise Boom


@pytest.fixture
def path(tmp_path):
    (tmp_path / "f").write_bytes(b"old")
    return tmp_path / "f"


@pytest.fixture
def uri(path):
    return f"staged://{path}"


@contextlib.contextmanager
def gzipped(uri):
    with tffs.open(uri, "wb") as file, gzip.open(file, "wb") as packed:
        yield packed


@contextlib.contextmanager
def stacked(uri):
    with contextlib.ExitStack() as stack:
        file = tffs.open(uri, "wb")
        stack.callback(file.close)
        yield file


def by_fsspec(uri, mode, **options):
    from tffs.fsspec import offer

    offer("tffs+staged")
    return fsspec.open(f"tffs+{uri}", mode, skip_instance_cache=True, **options)


BLOCKS = {
    "binary": lambda uri: tffs.open(uri, "wb"),
    "text": lambda uri: tffs.open(uri, "w"),
    "foreign text": lambda uri: io.TextIOWrapper(tffs.open(uri, "wb")),
    "gzip": gzipped,
    "closing": lambda uri: contextlib.closing(tffs.open(uri, "wb")),
    "exit stack": stacked,
    "fsspec": lambda uri: by_fsspec(uri, "wb"),
    "fsspec gzip text": lambda uri: by_fsspec(uri, "wt", compression="gzip"),
}


def write_new(file):
    file.write("new" if isinstance(file, io.TextIOBase) else b"new")
    file.flush()


@pytest.mark.parametrize("block", BLOCKS)
def test_a_block_publishes_at_its_end_and_not_at_flush(block, uri, path):
    with BLOCKS[block](uri) as file:
        write_new(file)
        assert path.read_bytes() == b"old"
    assert (gzip.decompress if "gzip" in block else bytes)(path.read_bytes()) == b"new"


@pytest.mark.parametrize("error", [Boom, KeyboardInterrupt])
@pytest.mark.parametrize("block", BLOCKS)
def test_an_exception_that_leaves_a_block_discards(block, error, uri, path):
    with pytest.raises(error), BLOCKS[block](uri) as file:
        write_new(file)
        raise error
    del file
    assert path.read_bytes() == b"old"
    assert path.with_suffix(".discarded").read_text() == "x"


def test_a_failing_pandas_write_discards(uri, path):
    import pandas

    class Unprintable:
        __str__ = __repr__ = lambda self: boom()

    by_fsspec(uri, "rb")
    with pytest.raises(Boom):
        pandas.DataFrame({"a": [1, 2, Unprintable()]}).to_csv(f"tffs+{uri}", chunksize=1)
    assert path.read_bytes() == b"old"
    pandas.DataFrame({"a": [1]}).to_csv(f"tffs+{uri}", index=False)
    assert path.read_bytes() == b"a\n1\n"


def test_an_exception_that_leaves_an_async_block_discards(uri, path):
    async def main():
        async with contextlib.AsyncExitStack() as stack:
            file = tffs.open(uri, "wb")
            stack.callback(file.close)
            file.write(b"new")
            boom()

    with pytest.raises(Boom):
        asyncio.run(main())
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("mode", ["w", "wb"])
def test_what_was_synced_survives(mode, uri, path):
    with pytest.raises(Boom), tffs.open(uri, mode) as file:
        write_new(file)
        file.sync()
        write_new(file)
        boom()
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("mode", ["w", "wb"])
def test_discard(mode, uri, path):
    with tffs.open(uri, mode) as file:
        write_new(file)
        file.discard()
        assert file.closed
    assert path.read_bytes() == b"old"


def test_a_close_in_an_except_handler_publishes(uri, path):
    file = tffs.open(uri, "w")
    try:
        file.write("new")
        boom()
    except Boom:
        file.close()
    assert path.read_bytes() == b"new"


def test_a_report_written_by_an_exit_method_is_published(uri, path):
    class Reporter(contextlib.AbstractContextManager):
        def __exit__(self, *failure):
            with contextlib.closing(tffs.open(uri, "w")) as report:
                report.write("report")

    with pytest.raises(Boom), Reporter():
        boom()
    assert path.read_bytes() == b"report"


def test_an_exception_that_is_handled_inside_the_block_does_not_discard(uri, path):
    @contextlib.contextmanager
    def forgiving():
        with tffs.open(uri, "w") as file, contextlib.suppress(Boom):
            yield file

    with forgiving() as file:
        file.write("new")
        boom()
    assert path.read_bytes() == b"new"


def test_after_a_failed_write_close_fails_and_publishes_nothing(uri, path):
    file = tffs.open(uri, "wb")
    with pytest.raises(OSError, match="full") as caught:
        file.write(b"poison" * 100_000)
    assert (caught.value.filename, caught.value.code) == (uri, tffs.Code.RESOURCE_EXHAUSTED)
    file.write(b"more")
    with pytest.raises(OSError, match="an earlier write failed: the store is full"):
        file.close()
    assert file.closed
    assert path.read_bytes() == b"old"


def test_closing_a_failed_file_does_not_hide_the_first_error(uri):
    with pytest.raises(OSError) as caught, tffs.open(uri, "wb") as file:
        file.write(b"poison")
        file.flush()
    assert (caught.value.errno, caught.value.__context__) == (errno.ENOSPC, None)


def test_ctrl_c_just_before_the_last_write_publishes_nothing(uri, path):
    def interrupt_once(data):
        del file.raw.write
        raise KeyboardInterrupt

    file = tffs.open(uri, "wb")
    file.write(b"new")
    file.raw.write = interrupt_once
    with pytest.raises(KeyboardInterrupt):
        file.close()
    assert (file.closed, path.read_bytes()) == (True, b"old")


def test_a_failed_discard_is_raised_and_the_writer_released(path, monkeypatch):
    tffs.register("staged", lambda: plugin, replace=True)
    plugin = Watched(Staged(), fail_at=2)
    file = tffs.open(f"staged://{path}", "w")
    with pytest.raises(OSError, match=r"injected.*staged://"):
        file.discard()
    assert (file.closed, plugin.open_files, path.read_bytes()) == (True, 0, b"old")


def test_a_file_that_cannot_be_built_releases_its_writer(watched, path):
    watched.fail_at = 2
    with pytest.raises(OSError, match="injected"):
        tffs.open(f"watched://{path}", "a")
    assert [name for name, *_ in watched.calls] == ["new_appendable_file", "tell"]
    assert watched.open_files == 0


@pytest.mark.parametrize("text", ["new", ""])
def test_a_dropped_writer_is_closed_at_once(uri, path, text):
    tffs.open(uri, "w").write(text)
    assert path.read_text() == text


def test_a_writer_dropped_in_a_handler_is_closed_at_once(uri, path):
    def report():
        try:
            boom()
        except Boom:
            file = tffs.open(uri, "w")
            file.write("report")

    report()
    assert path.read_text() == "report"


@pytest.mark.parametrize("scheme", ["", "staged://"])
def test_a_writer_in_a_cycle_keeps_its_last_bytes(scheme, path):
    cycle = [tffs.open(f"{scheme}{path}", "w")]
    cycle.append(cycle)
    cycle[0].write("new")
    del cycle
    gc.collect()
    assert path.read_text() == "new"


@pytest.mark.parametrize("mode", ["w", "wb"])
def test_an_unused_writer_that_an_exception_sweeps_away_publishes_nothing(mode, uri, path):
    with pytest.raises(Boom):
        tffs.open(uri, mode).write(boom())
    assert path.read_bytes() == b"old"


OPEN = "file = tffs.open(sys.argv[1], 'w'); file.write('new')\n"
WORKER = """
import io, multiprocessing, threading
def work():
    file = io.TextIOWrapper(tffs.open(sys.argv[1], 'wb')); file.write('new')
    exec(sys.argv[2])
"""


@pytest.mark.parametrize(
    ("ending", "exit_code", "content"),
    [
        ("", 0, "new"),
        ("sys.exit(3)", 3, "new"),
        ("1 / 0", 1, "old"),
        ("import signal; signal.raise_signal(signal.SIGINT)", -signal.SIGINT, "old"),
        ("def main(file): 1 / 0\nmain([file, globals().pop('file')])", 1, "old"),
    ],
)
def test_a_writer_that_is_open_at_exit(ending, exit_code, content, uri, path):
    run_python(OPEN + ending, uri, exit_code=exit_code)
    assert path.read_text() == content


@pytest.mark.parametrize(("ending", "content"), [("0", "new"), ("exit()", "new"), ("1/0", "old")])
@pytest.mark.parametrize(
    "kind", ["threading.Thread", "multiprocessing.get_context('fork').Process"]
)
def test_a_writer_in_a_worker_that_ends(kind, ending, content, uri, path):
    start = (
        f"sys.stderr = io.StringIO(); worker = {kind}(target=work); worker.start(); worker.join()"
    )
    run_python(WORKER + start, uri, ending)
    assert path.read_text() == content


@pytest.mark.parametrize(("ending", "content"), [("0", "new"), ("1/0", "old")])
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_writer_that_outlives_the_work_of_its_process(method, ending, content, uri, path):
    work = f"{PRELUDE}{OPEN}sys.kept = file; sys.stderr = open(os.devnull, 'w'); {ending}"
    code = f"""
        import multiprocessing
        worker = multiprocessing.get_context({method!r}).Process(target=exec, args=({work!r}, {{}}))
        worker.start(), worker.join()
    """
    run_python(code, uri)
    assert path.read_text() == content


def test_a_block_that_a_daemon_thread_never_finishes_publishes_nothing(uri, path):
    code = """
        import threading
        has_begun = threading.Event()
        def work():
            with tffs.open(sys.argv[1], 'w') as file:
                file.write('half')
                has_begun.set()
                threading.Event().wait()
        threading.Thread(target=work, daemon=True).start()
        has_begun.wait()
    """
    run_python(code, uri)
    assert path.read_text() == "old"


def test_a_report_of_a_crash_is_published(uri, path):
    run_python(f"def report(*_):\n    {OPEN}sys.excepthook = report; 1 / 0", uri, exit_code=1)
    assert path.read_text() == "new"


def test_at_exit_wrappers_close_before_their_files(tmp_path):
    code = """
        import gzip, io, zipfile
        text = io.TextIOWrapper(tffs.open(sys.argv[1] + '/text', 'wb'))
        packed = gzip.open(tffs.open(sys.argv[1] + '/gzip', 'wb'), 'wt')
        archive = zipfile.ZipFile(tffs.open(sys.argv[1] + '/zip', 'wb'), 'w')
        text.write('new'), packed.write('new'), archive.writestr('member', 'new')
    """
    run_python(code, f"staged://{tmp_path}")
    assert (tmp_path / "text").read_bytes() == b"new"
    assert gzip.decompress((tmp_path / "gzip").read_bytes()) == b"new"
    assert zipfile.Path(tmp_path / "zip", "member").read_bytes() == b"new"


@pytest.mark.parametrize("action", ["file.close()", "file.discard()", "del file", "pass"])
def test_a_forked_child_neither_completes_nor_aborts_an_upload(action, uri, path):
    code = f"""
        if not os.fork():
            {action}
            sys.exit()
        assert os.wait()[1] == 0
        assert os.listdir({str(path.parent)!r}) == ['f'] and tffs.read_bytes(sys.argv[1]) == b'old'
    """
    run_python(
        code, uri, prelude="import os, sys, tffs, core.plugins as p; p.register_all()\n" + OPEN
    )
    assert path.read_text() == "new"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_while_another_thread_is_inside_a_write(uri, path, monkeypatch):
    is_inside, may_leave = threading.Event(), threading.Event()
    monkeypatch.setattr(StagedWriter, "append", lambda *_: is_inside.set() or may_leave.wait())
    with tffs.open(uri, "wb") as file:
        writer = threading.Thread(target=file.write, args=[bytes(1 << 20)])
        writer.start()
        is_inside.wait()
        try:
            in_child(file.close)
            assert path.read_bytes() == b"old"
        finally:
            may_leave.set()
            writer.join()
