"""The boundary leaks nothing, and its native code is clean under the sanitizers."""

import ctypes
import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.native import example_library, run_python, start

from tffs import abi, table
from tffs.ops import FILE, Option, Reader, Writer

CHECKOUT = Path(__file__).parents[2]


class Counter(Reader, Writer):
    """A filesystem, and each of its files, that only counts the calls that reach it."""

    calls = 0

    def __init__(self):
        answers = {
            "read": 1,
            "append": None,
            "tell": 0,
            "close": None,
            "cleanup": None,
            "new_random_access_file": self,
            "new_writable_file": self,
            "new_read_only_memory_region_from_file": memoryview(b"region"),
            "stat": FILE,
            "get_children": ["a", "b"],
            "get_filesystem_configuration": [Option("name", [b"value"], "text")],
            "delete_file": PermissionError,
        }
        for op, answer in answers.items():
            setattr(self, op, lambda *arguments, answer=answer: self._count(answer))

    def _count(self, answer):
        self.calls += 1
        if answer is PermissionError:
            raise answer("no")
        return answer


class HeapInfo(ctypes.Structure):
    _fields_ = [("before", ctypes.c_int * 7), ("in_use", ctypes.c_int), ("after", ctypes.c_int * 2)]


def usage():
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = HeapInfo
    return mallinfo().in_use, sys.getallocatedblocks(), len(os.listdir("/proc/self/fd"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads glibc's heap statistics")
def test_a_million_calls_each_way_leak_nothing():
    counter, buffer, uri = Counter(), memoryview(bytearray(1)), "test://a"
    ops, example = (
        table.build(abi.round_trip(table.build(counter), "test")),
        start(example_library()),
    )

    def work_until(calls):
        """Each counted call went from Python into C, and from C into Python."""
        while counter.calls < calls:
            reader, writer = ops.new_random_access_file(uri), ops.new_writable_file(uri)
            for offset in range(30):
                reader.read(offset, buffer)
                writer.append(buffer)
                writer.tell()
            writer.close()
            writer.cleanup()  # The reader is simply dropped.
            ops.new_read_only_memory_region_from_file(uri)
            ops.paths_exist([uri])
            ops.get_children(uri)
            ops.get_filesystem_configuration()
            with pytest.raises(PermissionError):
                ops.delete_file(uri)
            example.read_range(f"example://{__file__}", 0, 10)

    work_until(20_000)
    heap, blocks, descriptors = usage()
    work_until(1_020_000)
    after = usage()
    # The rarest call is made 10,000 times, and no allocation is smaller than 16 bytes.
    assert after[0] - heap < 100_000
    assert after[1] - blocks < 1_000
    assert after[2] <= descriptors


@pytest.mark.skipif(sys.platform != "linux", reason="preloads the sanitizers' runtime")
def test_the_native_code_is_clean_under_sanitizers(tmp_path):
    flags = "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all"
    built = shutil.ignore_patterns("*.so", "__pycache__")
    for folder in ("tffs", "conformance"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder, ignore=built)
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, tmp_path)
    env = {**os.environ, "CFLAGS": flags, "CXXFLAGS": flags, "PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=tmp_path, env=env)
    for library in ("_native.abi3.so", "native/host.abi3.so"):
        assert b"__asan_report" in (tmp_path / "tffs/abi" / library).read_bytes()

    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    # Python frees little at exit; the test above looks for leaks. It also allocates too often to
    # record a long stack each time.
    options = "detect_leaks=0:malloc_context_size=2"
    env |= {"LD_PRELOAD": runtime, "ASAN_OPTIONS": options, "PYTHONMALLOC": "malloc"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # Each of many interpreters would compile the copy.
    env["PYTHONSAFEPATH"] = "1"  # Or a checkout in the working directory would be imported.
    used = run_python("import tffs.abi; print(tffs.abi.__file__)", env=env)
    assert used.stdout.startswith(str(tmp_path))
    files = [
        Path(__file__).with_name(f"test_{n}.py") for n in ("calls", "export", "gate", "lifetime")
    ]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-s",
        "-pno:cacheprovider",
        "-ptimeout",
        *files,
    ]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
