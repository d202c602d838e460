"""Run every contender on every workload, each in a process of its own, taking turns."""

import contextlib
import functools
import gc
import mmap
import multiprocessing
import os
import random
import re
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from support import servers
from support.link import cloud_link

import tffs
from benchmarks.contenders import BUCKET, CONTENDERS
from benchmarks.habits import HABITS
from benchmarks.workloads import MIB, WORKLOADS
from tffs import parallel

MIN_ROUNDS, MAX_ROUNDS = 3, 25
SECONDS_PER_ROW = 6
"""Rounds go on, past the least number, until this is spent."""
HOPELESS = 2.5
"""A peer this many times slower than a rival peer is not run again on that row."""


class Result(NamedTuple):
    wall: float
    cpu: float
    server_cpu: float
    """With the relay's."""
    peak_mib: float
    requests: int | None = None


def peak_resident_mib():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _children():
    return [int(pid) for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()]


def _clocks(server_pids):
    """Wall time, this process's CPU time, and that of the others, by Linux's clock for each."""
    servers_cpu = sum(time.clock_gettime(~pid << 3 | 2) for pid in server_pids)
    return time.perf_counter(), time.process_time(), servers_cpu


def warm_memory(workload, peak_mib):
    """A virtual machine may give idle memory back to its host, and is slow to get it again.

    Whoever ran first in a round would pay for that, and leave warm pages to the others. No more
    is warmed than earlier turns needed, since the time goes from the rounds.
    """
    read, written = (
        sum(map(len, files.values())) for files in (workload.before, workload.after or {})
    )
    size = 4 * written + (4 * read if peak_mib is None else int(1.2 * peak_mib * MIB))
    for pages in mmap.MADV_NOHUGEPAGE, mmap.MADV_HUGEPAGE:  # They come from different lists.
        with mmap.mmap(-1, size + 32 * MIB, mmap.MAP_PRIVATE) as memory:
            memory.madvise(pages)
            memory[:: mmap.PAGESIZE] = bytes(-(-len(memory) // mmap.PAGESIZE))


@functools.lru_cache(maxsize=1)
def build(title):
    return (WORKLOADS | HABITS)[title][0]()


def _serve(pipe, service, name, url, server_pids):
    fs = CONTENDERS[service][name](url)
    fs.pipe_file(f"{BUCKET}/warm-up", b"x")
    peaks = {}
    while True:
        title, folder = pipe.recv()
        workload = build(title)
        fs.invalidate_cache()  # Or a peer would answer the second round from memory.
        gc.collect()
        warm_memory(workload, peaks.get(title))
        Path("/proc/self/clear_refs").write_text("5")
        resident = peak_resident_mib()
        pipe.send("ready")
        pipe.recv()
        try:
            before = _clocks(server_pids)
            output = workload.run(fs, folder)
            times = [now - then for now, then in zip(_clocks(server_pids), before, strict=True)]
            result = Result(*times, peak_resident_mib() - resident)
            peaks[title] = max(result.peak_mib, peaks.get(title, 0))
            pipe.send(result if workload.is_right(output) else "wrong result")
            del output
        except Exception as error:
            pipe.send(f"fails ({type(error).__name__})")


class Runner:
    def __init__(self, service, name, url, server_pids):
        self._arguments, self._process = (service, name, url, server_pids), None

    def run(self, title, folder, patience, link):
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, *self._arguments))
            self._process.start()
            theirs.close()
        self._pipe.send((title, folder))
        self._pipe.recv()
        before = link and link.requests()
        self._pipe.send("go")
        if not self._pipe.poll(patience):
            self.stop()
            return f"over {patience:.1f} s"
        result = self._pipe.recv()
        if link and isinstance(result, Result):
            return result._replace(requests=link.requests() - before)
        return result

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.join()
        self._process = None


class Bucket:
    """Sets up and checks, directly on the server."""

    def __init__(self, service, url, data):
        self.url = url
        self._trash = Path(data, ".minio.sys/tmp/.trash")
        options = {"token": "anon"} if service == "gcs" else {}
        self.fs = tffs.filesystem(service, endpoint_url=url, **options)
        self.fs.mkdir(BUCKET)
        self._count = 0

    def new_folder(self, files):
        self._count += 1
        folder = f"{BUCKET}/{self._count}"
        self.fill(folder, files)
        return folder

    def fill(self, folder, files):
        parallel.each(lambda name: self.fs.write_bytes(f"{folder}/{name}", files[name]), files, 8)

    def content(self, folder):
        entries = self.fs.scandir(folder, recursive=True) if self.fs.isdir(folder) else []
        files = {entry.name: entry.uri for entry in entries if not entry.is_dir}
        return dict(
            zip(files, parallel.collect(self.fs.read_bytes, files.values(), 8), strict=True)
        )

    def remove(self, folder):
        with contextlib.suppress(FileNotFoundError):
            self.fs.rmtree(folder)
        for deleted in self._trash.glob("*"):  # MinIO would keep these for minutes, and fill tmpfs.
            shutil.rmtree(deleted, ignore_errors=True)


@contextlib.contextmanager
def served(service, link_name):
    """A bucket on a new server, and the cloud link to it or None."""
    with contextlib.ExitStack() as stack:
        port = servers.free_port()  # The emulator must be told the address that clients use.
        outside = f"http://127.0.0.1:{port}" if link_name == "cloud" else None
        data = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
        server = servers.minio(data=data) if service == "s3" else servers.fake_gcs(outside)
        url = stack.enter_context(server)
        link = outside and stack.enter_context(cloud_link(url, port))
        yield Bucket(service, url, data), link


def run(service, link_name, only, table=WORKLOADS):
    """Yields each workload's title, and for each contender a result or why there is none."""
    with served(service, link_name) as (bucket, link), contextlib.ExitStack() as stack:
        url, pids = (link or bucket).url, _children()
        runners = {name: Runner(service, name, url, pids) for name in CONTENDERS[service]}
        for runner in runners.values():
            stack.callback(runner.stop)
        for title, (_, own_apis) in table.items():
            if re.search(only, title):
                entered = {n: r for n, r in runners.items() if own_apis or not n.endswith("API")}
                yield title, _race(title, entered, bucket, link)


def _race(title, runners, bucket, link):
    workload, rounds = build(title), {name: [] for name in runners}
    shared = bucket.new_folder(workload.before) if workload.after is None else None
    failures, racing, deadline = {}, list(runners), time.monotonic() + SECONDS_PER_ROW

    def best_rival(name):
        rivals = [n for n in rounds if "tffs" not in n and ("API" in n) == ("API" in name)]
        return min((result.wall for n in rivals for result in rounds[n]), default=None)

    for number in range(MAX_ROUNDS):
        if number >= MIN_ROUNDS and time.monotonic() > deadline:
            break
        if number:  # A turn can leave the server busy, which must not always hit the same one.
            random.Random(number).shuffle(racing)
        for name in list(racing):
            is_judged = "tffs" in name or name == "obstore API"
            best = None if is_judged else best_rival(name)
            folder = shared or bucket.new_folder(workload.before)
            result = runners[name].run(title, folder, HOPELESS * best + 2 if best else 120, link)
            if not shared:
                if isinstance(result, Result) and bucket.content(folder) != workload.after:
                    result = "wrong result"
                bucket.remove(folder)
            if isinstance(result, str):
                assert "tffs" not in name, f"{name}: {title}: {result}"
                failures[name], rounds[name] = result, []
            else:
                rounds[name].append(result)
            # The first round warms connections, so only a slow one condemns at once.
            if name in failures or (
                best and result.wall > HOPELESS * best + (0 if number else 0.2)
            ):
                racing.remove(name)
    if shared:
        bucket.remove(shared)
    return failures | {name: _median(results) for name, results in rounds.items() if results}


def _median(results):
    wall = statistics.median_low(result.wall for result in results)
    typical = next(result for result in results if result.wall == wall)
    return typical._replace(peak_mib=max(result.peak_mib for result in results))
