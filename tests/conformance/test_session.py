"""Roots as people write them, and plugins that misbehave around the cases."""

import errno
import fcntl
import math
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tffs.conformance import Target, catalog
from tffs.conformance.redaction import cleaned
from tffs.conformance.results import CannotRun, Verdict
from tffs.conformance.session import Session
from tffs.plugins.local import LocalPlugin


def result_of(id, target, **options):
    with Session(target, **options) as session:
        return session.run(catalog.cases()[id])


def test_a_relative_file_uri_gets_the_cases_of_the_disk(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    with Session(Target("file://root")) as session:
        assert catalog.ON_DISK in session.traits


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_root_may_go_up_from_a_link(root, tmp_path, scheme):
    (root / "a").mkdir()
    (tmp_path / "link").symlink_to(root / "a")
    assert not result_of("sync.reaches_the_disk", Target(f"{scheme}{tmp_path}/link/../a")).is_bad


def test_a_root_that_the_plugin_calls_invalid_stops_the_run(root):
    class NeedsBucket(LocalPlugin):  # As for s3://, which is a directory but holds only buckets.
        def create_dir(self, uri):
            raise OSError(errno.EINVAL, "name a bucket")

    with pytest.raises(CannotRun, match="name a bucket"):
        result_of("read.whole", Target(root, NeedsBucket))


def test_an_unknown_profile_is_named(root):
    with pytest.raises(CannotRun, match="'object_store'; the profiles are posix, object-store"):
        result_of("read.whole", Target(root, profile="object_store"))


def test_an_old_prepared_tree_comes_with_advice(root):
    (root / "tffs-conformance-tree").mkdir()
    with pytest.raises(CannotRun, match="remove it"):
        Session(Target(root)).prepare()


def test_a_plugin_that_cannot_start_twice_fails_the_case_and_not_the_run(root, tmp_path):
    class Exclusive(LocalPlugin):
        def __init__(self):
            self.lock = os.open(tmp_path / "lock", os.O_CREAT)
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

    result = result_of("lifetime.init", Target(root, Exclusive))
    assert result.verdict is Verdict.FAILED
    assert "cannot start the plugin" in result.message


def test_a_crash_is_reported_with_an_endless_timeout(root):
    class Dies(LocalPlugin):
        def new_appendable_file(self, uri):
            os.abort()

    assert "SIGABRT" in result_of("append.pieces", Target(root, Dies), timeout=math.inf).message


@pytest.mark.parametrize(
    "secret", ["hunter2" * 60, "BEGIN KEY\n" + "hunter2hunter2\n" * 40], ids=["word", "lines"]
)
def test_no_part_of_a_long_secret_is_shown(root, secret):
    class Tells(LocalPlugin):
        def __init__(self, token):
            self.token = token

        def new_appendable_file(self, uri):
            raise PermissionError(errno.EACCES, f"the server refused {self.token}")

    told = result_of("append.pieces", Target(root, Tells, options={"token": secret})).explanation()
    assert "the server refused" in told
    assert "hunter" not in told


@pytest.mark.filterwarnings("error")
def test_a_host_with_threads_and_strict_warnings_can_run_cases(root):
    with ThreadPoolExecutor() as pool:  # Each worker of pytest-xdist has such a thread.
        pool.submit(int)
        assert result_of("read.whole", Target(root)).verdict is Verdict.PASSED


def test_the_password_of_a_root_is_hidden_where_it_stands_alone():
    told = cleaned("neither hun@ter2 nor hun%40ter2 is right", {}, "ftp://me:hun%40ter2@host/a")
    assert told == "neither *** nor *** is right"
