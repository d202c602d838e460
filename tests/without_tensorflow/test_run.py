"""`tffs run`, as far as it goes without TensorFlow."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support.command import TFFS

REPORT = """
import json, sys
print(json.dumps({
    "argv": sys.argv[1:],
    "name": __name__,
    "input": sys.stdin.read(),
    "imported": [name for name in ("tensorflow", "tffs") if name in sys.modules],
}))
sys.exit(7)
"""


@pytest.fixture
def run(tmp_path):
    def run(*words, **environment):
        env = {**os.environ, **environment}
        options = {"cwd": tmp_path, "env": env, "input": "typed", "text": True}
        return subprocess.run([*TFFS, "run", *words], capture_output=True, **options)

    return run


@pytest.mark.parametrize(
    "start",
    [
        ["report.py"],
        ["./report.py"],
        ["no_suffix"],
        ["./command"],
        ["command"],
        ["python", "report.py"],
        ["python", "-m", "report"],
        ["-m", "report"],
        ["-c", REPORT],
        ["--", "report.py"],
    ],
    ids=lambda start: " ".join(start)[:20],
)
def test_the_program_keeps_its_arguments_input_and_exit_code(run, tmp_path, start):
    for name in ("report.py", "no_suffix", "command"):
        (tmp_path / name).write_text(f"#!{sys.executable}{REPORT}")
    (tmp_path / "command").chmod(0o755)
    arguments = ["--help", "--scheme", "a b", "--", "-h", "s3://bucket/*"]
    done = run(*start, *arguments, PATH=str(tmp_path))
    assert (done.returncode, done.stderr) == (7, "")
    expected = {"argv": arguments, "name": "__main__", "input": "typed", "imported": []}
    assert json.loads(done.stdout) == expected


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_reach_the_program(number):
    # Python notices a Ctrl-C that lands just before a sleep only after it.
    program = "import time; print(flush=True); [time.sleep(0.1) for _ in range(600)]"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([*TFFS, "run", "-c", program], preexec_fn=restore, **pipes) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == -number


def test_a_shell_gets_the_usual_sigpipe(run):
    assert run("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_the_users_own_path_and_sitecustomize_still_count(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('customized'); mark = 1")
    done = run("-c", "import sitecustomize as s; print(s.mark)", PYTHONPATH=str(tmp_path / "site"))
    assert done.stdout.split() == ["customized", "customized", "1"]  # Once for tffs itself.


def test_importing_tensorflow_registers_in_child_processes_too(run, tmp_path):
    (tmp_path / "tensorflow.py").write_text("__version__ = '2.9.0'")
    done = run("sh", "-c", f"'{sys.executable}' -c 'import tensorflow'; exit $?")
    assert done.returncode == 1
    assert "needs TensorFlow 2.22 or newer, but this is 2.9.0" in done.stderr


def test_a_missing_tensorflow_is_still_an_import_error(run):
    program = "try: import tensorflow\nexcept ModuleNotFoundError: print('absent')"
    assert run("-c", program).stdout == "absent\n"


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["nowhere.py"], 1, "'nowhere.py' is neither a script nor a command"),
        ([], 2, "Missing argument"),
        (["--plugin", "nowhere.so", "-c", "pass"], 2, "'nowhere.so' does not exist"),
        (["--scheme", "nonsense", "-c", "pass"], 1, "unknown scheme 'nonsense'"),
    ],
)
def test_bad_input_names_the_cause(run, words, code, cause):
    done = run(*words)
    assert done.returncode == code
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
