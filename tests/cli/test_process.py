"""What shows only in a real process: terminals, pipes, signals and imports."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import servers
from support.command import TFFS, on_terminal, plant, survey

import tffs
from tffs.cli import COMMANDS

STALLING_TFFS = """
import time, tffs, tffs.cli, tffs.parallel
from tffs.plugins.memory import File, MemoryPlugin

class Endless(File):
    def read(self, offset, buffer):
        while offset:
            tffs.parallel.check_cancelled()
            time.sleep(0.01)
        return len(buffer)

class Stalling(MemoryPlugin):
    concurrency = 4
    def new_random_access_file(self, uri):
        return Endless() if "slow" in uri else super().new_random_access_file(uri)

tffs.register("stall", Stalling)
for name in ("quick", "slow1", "slow2"):
    tffs.write_bytes(f"stall://{name}", b"new")
tffs.cli.main()
"""

MEASURED_TFFS = """
import sys, tracemalloc, tffs.cli
tracemalloc.start()
tffs.cli.main(standalone_mode=False)
print(tracemalloc.get_traced_memory()[1], file=sys.stderr)
"""


def wait_until(is_true, process):
    while not is_true():
        assert process.poll() is None
        time.sleep(0.02)


def test_help_imports_no_command_and_nothing_slow():
    command = [sys.executable, "-X", "importtime", *TFFS[1:], "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    imported = set(re.findall(r"\| +([\w.]+)$", result.stderr, re.MULTILINE))
    ours = {name for name in imported if name.startswith("tffs.cli.")}
    assert ours == {"tffs.cli.exits", "tffs.cli.output"}
    slow = {"tqdm", "fsspec", "cffi", "pluggy", "boto3", "hypothesis", "importlib.metadata"}
    assert not imported & slow


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    assert cli(name, "--help").stdout.startswith(f"Usage: tffs {name} ")


@pytest.mark.parametrize("arguments", ["cp a", "lss", "ls --nope", "mv - a", "cp a - d/"])
def test_bad_usage_exits_with_2(cli, arguments):
    assert "Usage:" in cli(*arguments.split(), code=2).stderr


def test_a_plugins_bug_is_one_line_unless_debugging(cli):
    class Buggy:
        def stat(self, uri):
            raise RuntimeError("first\nsecond")

    tffs.register("buggy", Buggy)
    error = cli("stat", "buggy://x", code=1).stderr
    assert error == "tffs: buggy://x: RuntimeError: first\\nsecond\n"
    with pytest.raises(RuntimeError):
        cli("--debug", "stat", "buggy://x")


def test_progress_on_a_terminal_and_silence_in_a_pipe():
    plant("d", {"a": "x" * 102_400, "b": "x" * 102_400})
    assert re.search(r"100%.*200k/200k \[\d\d:\d\d<00:00, .*B/s", on_terminal("cp", "-r", "d", "e"))
    result = subprocess.run([*TFFS, "cp", "-r", "d", "f"], capture_output=True, check=True)
    assert result.stdout + result.stderr == b""
    assert survey("e") == survey("f") == survey("d")


def test_a_name_cannot_drive_the_terminal():
    plant("d", {"a\x1b]0;x\x07\x9b\u202e\n": ""})
    shown = on_terminal("ls", "d", "\x1b[2J")
    assert "d/a\\x1b]0;x\\x07\\x9b\\u202e\\n" in shown
    assert "tffs: \\x1b[2J: No such file" in shown
    assert shown.replace("\r\n", "").isprintable()


@pytest.mark.parametrize("arguments", [["cat", "f", "f"], ["ls"]])
def test_a_closed_pipe_is_quiet(arguments):
    plant(".", {"f": "text"})
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*TFFS, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_partial_file_and_a_rerun_finishes(cli, number):
    plant("dst", {"slow1": "old"})
    command = [sys.executable, "-c", STALLING_TFFS, "sync", "stall://", "dst"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(lambda: Path("dst/quick").exists() and len(os.listdir("dst")) == 4, process)
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert survey("dst") == {"quick": "new", "slow1": "old"}
    plant("src", dict.fromkeys(["quick", "slow1", "slow2"], "new"))
    assert cli("sync", "-v", "src", "dst").stdout == "copy dst/slow1\ncopy dst/slow2\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_open_upload(s3, s3_endpoint, number):
    plant(s3, {"key": "old"})
    client, bucket = servers.s3_client(s3_endpoint), s3.removeprefix("s3://")

    def uploads():
        return client.list_multipart_uploads(Bucket=bucket, Prefix="key").get("Uploads")

    with subprocess.Popen([*TFFS, "cp", "-", f"{s3}/key"], stdin=subprocess.PIPE) as process:
        while not uploads():
            process.stdin.write(bytes(4 << 20))
        process.send_signal(number)
        assert process.wait() == 128 + number
    assert not uploads()
    assert survey(s3) == {"key": "old"}


def test_completion_in_a_real_bash():
    script = """
        eval "$(tffs completion bash)"
        COMP_WORDS=(tffs sy) COMP_CWORD=1; _tffs_completion tffs
        COMP_WORDS=(tffs sync --dr) COMP_CWORD=2; _tffs_completion tffs
        echo "${COMPREPLY[@]}"
    """
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env) == b"sync --dry-run\n"


def test_a_copy_holds_little_of_a_large_file():
    with open("large", "wb") as file:
        file.truncate(1 << 30)
    command = [sys.executable, "-c", MEASURED_TFFS, "cp", "large", "-"]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    assert int(result.stderr) < 32 << 20


def test_cat_refuses_to_read_its_own_output():
    plant(".", {"part": "text"})
    with open("whole", "wb") as whole:
        run = subprocess.run([*TFFS, "cat", "part", "whole"], stdout=whole, stderr=subprocess.PIPE)
    assert (run.returncode, Path("whole").read_text()) == (1, "text")
    assert b"whole: " in run.stderr and b"output too" in run.stderr


@pytest.mark.parametrize("source", ["aws", "variable", "file"])
def test_fsspec_is_imported_only_for_its_configuration(s3, s3_endpoint, tmp_path, source):
    env = os.environ | {"HOME": str(tmp_path)}
    if source != "aws":
        env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{servers.free_port()}"
    if source == "variable":
        env["FSSPEC_S3_ENDPOINT_URL"] = s3_endpoint
    if source == "file":
        plant(".", {".config/fsspec/s3.ini": f"[s3]\nendpoint_url = {s3_endpoint}"})
    command = [sys.executable, "-X", "importtime", *TFFS[1:], "ls", s3]
    imports = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    assert ("fsspec.config" in imports) == (source != "aws")


def test_unbuffered_output_that_does_not_fit_is_an_error():
    plant(".", {"file": "x" * 100_000})
    command = ["sh", "-c", 'ulimit -f 10; exec "$@" >out', "sh", *TFFS, "cat", "file"]
    env = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (result.returncode, "too large" in result.stderr) == (1, True)
