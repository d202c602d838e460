"""Every `python` and `sh` block of the manual runs, a page at a time, in an empty folder."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import native, servers

import tffs

CHECKOUT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: BLOCK.findall(page.read_text())
    for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
}
DRIVER = """
import json, subprocess, sys
for language, code in json.loads(sys.argv.pop()):
    if language == "python":
        exec(code)
    else:
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)
"""


def belongs_here(blocks):
    """.ci/run runs this file with and without TensorFlow, and each page belongs to one of them."""
    needs_it = any(
        re.search(r"import tensorflow\b|tffs\.tensorflow|tffs run", b) for _, b in blocks
    )
    return blocks and needs_it == bool(importlib.util.find_spec("tensorflow"))


@pytest.mark.parametrize("name", [name for name, blocks in PAGES.items() if belongs_here(blocks)])
def test_examples(name, tmp_path):
    code = "".join(block for _, block in PAGES[name])
    if '"tfio/' in code:
        native.tensorflow_io_library("s3")
        (tmp_path / "tfio").symlink_to(native.TENSORFLOW_IO)
    s3_server = servers.minio if servers.find_program("minio") else servers.moto
    with s3_server() as s3, servers.fake_gcs() as gcs:
        for scheme, url in (("s3", s3), ("gs", gcs)):
            tffs.filesystem(scheme, endpoint_url=url, anon=scheme == "gs").mkdir("bucket")
        environment = {
            "AWS_ENDPOINT_URL": s3,
            "STORAGE_EMULATOR_HOST": gcs,
            "TFFS_CHECKOUT": str(CHECKOUT),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards.
        }
        command = [sys.executable, "-c", DRIVER, json.dumps(PAGES[name])]
        subprocess.run(command, cwd=tmp_path, env=os.environ | environment, check=True)


def test_links_lead_to_files():
    for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_guarantees_name_tests_that_exist():
    named = re.findall(r"`(\w+/test_\w+\.py)`", (CHECKOUT / "docs/guarantees.md").read_text())
    assert named
    assert [name for name in named if not (CHECKOUT / "tests" / name).exists()] == []
