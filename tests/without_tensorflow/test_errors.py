"""What `register` says when there is no TensorFlow that can work."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (None, "needs TensorFlow 2.22 or newer, which is not installed"),
        ("__version__ = '2.21.0'", "needs TensorFlow 2.22 or newer, but this is 2.21.0"),
        ("import a_missing_part", "importing it failed: No module named 'a_missing_part'"),
        ("", "the name leads to something else"),
        ("__version__ = '3.0.0-rc1'", "build of TensorFlow 3.0.0-rc1 cannot work with tffs"),
    ],
)
def test_the_error_names_the_cause(tmp_path, module, cause):
    if module is not None:
        (tmp_path / "tensorflow.py").write_text(module)
    command = [sys.executable, "-c", "import tffs.tensorflow; tffs.tensorflow.register()"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    last_line = done.stderr.splitlines()[-1]
    assert last_line.startswith("tffs.errors.PluginError: ")
    assert cause in last_line
