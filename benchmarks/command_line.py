"""`tffs cp -r` beside s5cmd on the cloud link, start-up included."""

import compileall
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import servers
from support.link import cloud_link

import tffs
from benchmarks import report
from benchmarks.workloads import MIB, many


def main():
    compileall.compile_dir(Path(tffs.__file__).parent, quiet=1)  # As an install does.
    with servers.minio() as url, cloud_link(url) as link:
        store = tffs.filesystem("s3", endpoint_url=url)
        store.mkdir("bench")
        report.header("Workload", "Ratio", "tffs, s", "s5cmd, s")
        for title, shape in {
            "3 files of 512 MiB": (3, 512 * MIB),
            "10,000 of 4 KiB": (10_000, 4096),
        }.items():
            with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
                _compare(title, many(*shape), Path(folder), store, link.url)
    commands = [["-m", "tffs", "--help"], ["-c", "import tffs"], ["-c", ""]]
    calls = [lambda words=words: _run(sys.executable, *words) for words in commands]
    help_time, with_import, bare = report.in_turns(calls, 21)
    print(f"\n`tffs --help` takes {help_time * 1000:.0f} ms.")
    print(f"`import tffs` takes {(with_import - bare) * 1000:.0f} ms.")


def _run(*command, **environment):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)


def _compare(title, files, folder, store, url):
    (source := folder / "source").mkdir()
    for name, data in files.items():
        (source / name).write_bytes(data)
    s5cmd = servers.find_program("s5cmd")
    copiers = {
        "tffs": lambda a, b: _run(
            sys.executable, "-m", "tffs", "cp", "-r", a, b, AWS_ENDPOINT_URL=url
        ),
        "s5cmd": lambda a, b: _run(s5cmd, "--endpoint-url", url, "cp", f"{a}/*", f"{b}/"),
    }
    times = {}
    for _, (name, copy) in itertools.product(range(3), copiers.items()):
        remote, back = "s3://bench/tree", folder / "back"
        for way, ends in (("upload", (str(source), remote)), ("download", (remote, str(back)))):
            times.setdefault((way, name), []).extend(report.in_turns([lambda: copy(*ends)], 1))  # noqa: B023
        assert all((back / name).read_bytes() == data for name, data in files.items())
        shutil.rmtree(back)
        store.rmtree(remote)
    for way in ("upload", "download"):
        ours, theirs = (sorted(times[way, name])[1] for name in copiers)
        report.row(f"{way} {title}", f"**{theirs / ours:.2f}**", f"{ours:.2f}", f"{theirs:.2f}")
