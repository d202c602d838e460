"""Each cleanup runs once and in order, whatever the program does. A crash fails only its test."""

import textwrap
from pathlib import Path

import pytest
from support.native import changed_example, run_python

PRELUDE = """
import atexit, contextlib, ctypes, gc, os, sys, threading, tffs
tffs.load_plugin(sys.argv[1])
ops, uri, buffer = tffs.filesystem("example").table, sys.argv[2], memoryview(bytearray(4))

def say(event):
    os.write(1, f"{event}\\n".encode())

def refused(call, *arguments):
    try:
        call(*arguments)
    except ValueError:
        say("refused")

def start_held_read(reader, **options):
    "Returns once a thread is inside the plugin's read, which proves that it let go of the GIL."
    (wait, entered), (proceed, go) = os.pipe(), os.pipe()
    ctypes.c_int.in_dll(ctypes.CDLL(sys.argv[1]), "entered").value = entered
    ctypes.c_int.in_dll(ctypes.CDLL(sys.argv[1]), "proceed").value = proceed
    thread = threading.Thread(target=reader.read, args=(0, buffer), **options)
    thread.start()
    os.read(wait, 1)
    return thread, lambda: os.write(go, b"!")
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    witness = Path(__file__).with_name("witness.c").read_text()
    return changed_example(tmp_path_factory.mktemp("c"), "add_witness(ops, fs)", witness)


@pytest.fixture
def events(library, tmp_path):
    def run(script, status=0):
        (tmp_path / "file").write_text("data")
        program = PRELUDE + textwrap.dedent(script)
        done = run_python(program, library, f"example://{tmp_path}/file", status=status)
        return " ".join(done.stdout.split()[1:])  # The first is init.

    return run


def test_use_after_close_or_cleanup_raises(events):
    script = """
        reader, writer = ops.new_random_access_file(uri), ops.new_writable_file(uri)
        reader.cleanup(), reader.cleanup()
        refused(reader.read, 0, buffer)
        refused(reader.read_with_status, 0, buffer)
        writer.close(), writer.close()
        refused(writer.append, buffer)
        writer.cleanup(), writer.cleanup()
        refused(writer.sync)
    """
    assert events(script) == "reader refused refused close refused writer refused filesystem"


def test_a_cleanup_waits_for_the_read_that_it_races(events):
    script = """
        thread, finish = start_held_read(reader := ops.new_random_access_file(uri))
        reader.cleanup()
        refused(reader.read, 0, buffer)
        finish(), thread.join()
        say(str(buffer, "ascii"))
    """
    assert events(script) == "refused reader data filesystem"


def test_a_filesystem_outlasts_its_files_and_regions(events):
    script = """
        reader, part = ops.new_random_access_file(uri), tffs.mmap(uri)[1:]
        ops.plugin.cleanup()
        refused(ops.stat, uri)
        del reader
        assert part.readonly
        say(str(part, "ascii"))
        del part
        say("end")
    """
    assert events(script) == "refused reader ata region filesystem end"


def test_a_writer_in_a_reference_cycle_is_closed_first(events, tmp_path):
    script = """
        cycle = [tffs.open(uri, "w")]
        cycle.append(cycle), cycle[0].write("kept")
        del cycle
        gc.collect()
        say("end")
    """
    assert events(script) == "close writer end filesystem"
    assert (tmp_path / "file").read_text() == "kept"


def test_exit_closes_writers_then_cleans_files_then_filesystems(events, tmp_path):
    script = """
        reader, view, writer = tffs.open(uri), tffs.mmap(uri), tffs.open(uri, "a")
        writer.write(" and more")
        class Late:
            def __del__(self, write=os.write, view=view):
                write(1, view)
        late = Late()
    """
    assert events(script) == "close writer reader filesystem data"
    assert (tmp_path / "file").read_text() == "data and more"


def test_an_exit_handler_from_before_the_plugin_may_still_use_it(library, tmp_path):
    script = """
        import atexit, sys, tffs
        atexit.register(tffs.write_bytes, sys.argv[2], b"last words")
        tffs.load_plugin(sys.argv[1])
    """
    done = run_python(script, library, f"example://{tmp_path}/file")
    assert done.stdout.split() == ["init", "close", "writer", "filesystem"]


def test_an_uncaught_error_does_not_keep_the_filesystem_from_its_cleanup(events):
    assert events('reader = tffs.open(uri); tffs.open(uri + "/no")', 1) == "reader filesystem"


def test_exit_waits_for_a_daemon_threads_call(events):
    script = """
        thread, finish = start_held_read(ops.new_random_access_file(uri), daemon=True)
        timer = threading.Timer(0.3, lambda: (say("finishing"), finish()))
        timer.daemon = True
        timer.start()
    """
    assert events(script) == "finishing reader filesystem"


def test_a_daemon_thread_that_never_stops_calling_ends_quietly(library, tmp_path):
    script = """
        def keep_calling():
            while True:
                tffs.exists(uri)
        threading.Thread(target=keep_calling, daemon=True).start()
    """
    done = run_python(PRELUDE + textwrap.dedent(script), library, f"example://{tmp_path}")
    assert (done.stdout.split(), done.stderr) == (["init", "filesystem"], "")


def test_an_error_in_a_reference_cycle_does_not_crash_the_collector(events):
    script = """
        def fail():
            try:
                ops.new_random_access_file(uri).read(2**63 - 1, memoryview(bytearray(9)))
            except OSError as error:
                saved = error
        fail(), gc.collect()
    """
    assert events(script) == "reader filesystem"


@pytest.mark.parametrize(("call", "cleanup"), [("open", "reader"), ("mmap", "region")])
def test_ctrl_c_during_an_open_does_not_leak_the_file(events, call, cleanup):
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.environ["INTERRUPT_OPEN"] = "1"
        try:
            tffs.{call}(uri)
        except KeyboardInterrupt:
            say("interrupted")
    """
    assert events(script) == f"{cleanup} interrupted filesystem"


def test_a_forked_child_starts_its_own_filesystem_and_leaves_the_parents_alone(events):
    script = """
        reader, writer = ops.new_random_access_file(uri), ops.new_appendable_file(uri)
        if not os.fork():
            refused(writer.append, buffer)
            writer.cleanup()
            reader.read(0, buffer)
            say(str(buffer, "ascii"))
            sys.exit()
        assert os.wait()[1] == 0
        say("parent")
        writer.close(), writer.cleanup()
    """
    child, parent = "refused init data reader filesystem", "close writer reader filesystem"
    assert events(script) == f"{child} parent {parent}"


def test_no_thread_of_a_forked_child_gets_the_filesystem_before_its_options(tmp_path):
    definitions = """
        static void set(FS, const TF_Filesystem_Option* option, TF_Status* status) {
          nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
          ((TF_Filesystem*)self)->plugin_filesystem = "configured";
        }
        static void exists(PATH, TF_Status* status) {
          if (!self->plugin_filesystem) TF_SetStatus(status, TF_NOT_FOUND, "");
        }
    """
    change = "fs->set_filesystem_configuration_option = set, fs->path_exists = exists"
    script = """
        import os, sys, tffs
        from concurrent.futures import ThreadPoolExecutor
        tffs.load_plugin(sys.argv[1])
        fs = tffs.filesystem("example", endpoint="mine")
        if os.fork():
            sys.exit(os.wait()[1] != 0)
        assert all(ThreadPoolExecutor(4).map(fs.exists, ["/a"] * 4))
    """
    run_python(script, changed_example(tmp_path, change, "#include <time.h>\n" + definitions))


def test_a_signal_handler_that_uses_a_writer_amid_its_call_raises_and_does_not_hang(tmp_path):
    definitions = """
        #include <signal.h>
        static void signalled(const TF_WritableFile* file, TF_Status* status) { raise(SIGTERM); }
    """
    script = """
        import signal, sys, tffs
        tffs.load_plugin(sys.argv[1])
        file = tffs.open(sys.argv[2], "w")
        signal.signal(signal.SIGTERM, lambda *_: file.close())
        signal.alarm(5)
        file.sync()
    """
    library = changed_example(tmp_path, "ops->writable_file_ops->sync = signalled", definitions)
    done = run_python(script, library, f"example://{tmp_path}/a", status=1)
    assert "RuntimeError: reentrant call" in done.stderr


def test_a_forked_child_does_not_flush_what_the_parents_writer_holds_in_stdio(tmp_path):
    definitions = """
        static void create(PATH, TF_WritableFile* file, TF_Status* status) {
          file->plugin_file = fopen(path, "w");
        }
        static void put(const TF_WritableFile* file, const char* data, size_t n, TF_Status* s) {
          fwrite(data, 1, n, file->plugin_file);
        }
        static void finish(TF_WritableFile* file) { fclose(file->plugin_file); }
    """
    change = """
        fs->new_writable_file = create;
        *ops->writable_file_ops = (TF_WritableFileOps){finish, put}
    """
    script = """
        import os, sys, tffs
        tffs.load_plugin(sys.argv[1])
        with tffs.open(sys.argv[2], "w") as file:
            print("once", file=file, flush=True)
            os.wait() if os.fork() else sys.exit()
    """
    run_python(script, changed_example(tmp_path, change, definitions), f"example://{tmp_path}/a")
    assert (tmp_path / "a").read_text() == "once\n"


def test_ctrl_c_just_after_an_open_does_not_leak_the_file(events):
    script = """
        def interrupt(frame, event, argument):
            if frame.f_code.co_name == "kept_by":
                raise KeyboardInterrupt
        sys.settrace(interrupt)
        try:
            tffs.open(uri)
        except KeyboardInterrupt:
            say("interrupted")
    """
    assert events(script) == "reader interrupted filesystem"
