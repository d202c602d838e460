"""Native plugins for tests: the C example, ones compiled on the spot, and tensorflow-io's."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import uuid
from pathlib import Path

import tffs
from support.needs import need

_CHECKOUT = Path(__file__).parents[2]
EXAMPLE_SOURCE = _CHECKOUT / "examples" / "c_plugin" / "example.c"
TENSORFLOW_IO = _CHECKOUT / "tfio"  # Where docs/native-plugins.md unpacks the wheels.
_LIBRARIES = {
    "s3": "tensorflow_io/python/ops/libtensorflow_io_plugins.so",
    "gs": "tensorflow_io_gcs_filesystem/core/python/ops/libtensorflow_io_gcs_filesystem.so",
}


def compile_plugin(source, out_dir, *flags):
    """Build a library from a Path, or from C text, which may include "filesystem_interface.h"."""
    library = Path(out_dir) / f"lib{uuid.uuid4().hex[:8]}.so"
    if isinstance(source, str):
        library.with_suffix(".c").write_text(source)
        source = library.with_suffix(".c")
    command = ["cc", "-shared", "-fPIC", f"-I{tffs.get_include()}", source, "-o", library, *flags]
    subprocess.run([*command, *os.environ.get("CFLAGS", "").split()], check=True)
    return library


def changed_example(out_dir, change="", definitions="", *flags):
    """The example, with C statements that run after its TF_InitPlugin on `info`, `ops` and `fs`."""
    source = f"""
        #define TF_InitPlugin start_example
        #include "{EXAMPLE_SOURCE}"
        #undef TF_InitPlugin
        #include <stdio.h>
        #define FS const TF_Filesystem* self
        #define PATH FS, const char* path
        {definitions}
        void TF_InitPlugin(TF_FilesystemPluginInfo* info) {{
          start_example(info);
          TF_FilesystemPluginOps* ops = info->ops;
          TF_FilesystemOps* fs = ops->filesystem_ops;
          {change};
        }}
    """
    return compile_plugin(source, out_dir, *flags)


def start(library, **options):
    """The ops table of a library's first scheme, which is not registered."""
    from tffs import abi, table

    return table.build(next(iter(abi.load(library).values()))(**options))


def run_python(script, *arguments, env=None, status=0):
    """Run a program to its end, as only then is its exit put to the test."""
    command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(script), *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Exception ignored" not in done.stderr, done.stderr
    return done


@functools.cache
def example_library():
    """examples/c_plugin, which serves example:///an/absolute/path."""
    folder, owner = tempfile.mkdtemp(prefix="tffs-example-"), os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder))
    return compile_plugin(EXAMPLE_SOURCE, folder, "-O2", "-Wall", "-Werror")


def tensorflow_io_library(scheme):
    """The library for "s3" or "gs"."""
    library = TENSORFLOW_IO / _LIBRARIES[scheme]
    need(library.exists(), library)
    return library


def tensorflow_io_environment(s3=None, gs=None):
    """This process's environment, plus what points tensorflow-io at these endpoints."""
    nowhere = "http://127.0.0.1:9"
    return {
        **os.environ,
        "S3_ENDPOINT": s3 or nowhere,
        "CLOUD_STORAGE_EMULATOR_ENDPOINT": gs or nowhere,
        "GOOGLE_CLOUD_CPP_STORAGE_REST_CONFIG": "disable-xml",
        # The gs plugin crashes unless all five are set. Zeros turn its caches off.
        "GCS_READ_CACHE_BLOCK_SIZE_MB": "0",
        "GCS_READ_CACHE_MAX_SIZE_MB": "0",
        "GCS_READ_CACHE_MAX_STALENESS": "0",
        "GCS_STAT_CACHE_MAX_AGE": "0",
        "GCS_STAT_CACHE_MAX_ENTRIES": "0",
    }
