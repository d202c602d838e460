"""Plugins that keep the contract pass, whichever way they read it and however few ops they have."""

import os
import urllib.request

import pytest
from support import native, servers

HEAVY = ["--skip=*.size_*m", "--skip=*huge", "--skip=threads", "--skip=leak", "--skip=model"]
MANY_REQUESTS = ["leak", "list.beyond_one_page"]
# All cases go through C with the local plugin. With the others, the heavy ones run one way.
THROUGH_C = ["--round-trip", *HEAVY, "--skip=list.beyond_one_page"]


def both_ways(direct, through_c):
    """How many cases must pass each way."""
    ways = [([], direct), (THROUGH_C, through_c)]
    return pytest.mark.parametrize(("way", "at_least"), ways, ids=["direct", "through_c"])


def assert_passed(run, at_least):
    assert run.code == 0, run.output
    assert run.counts["passed"] >= at_least, run.output
    assert "could not remove" not in run.output


@pytest.mark.parametrize("way", [[], ["--round-trip"]], ids=["direct", "through_c"])
def test_local(conformance, root, way):
    (root / "mine").write_text("kept")
    assert_passed(conformance(root, *way), 500)
    assert [path.read_text() for path in root.iterdir()] == ["kept"]


@both_ways(460, 430)
def test_memory(conformance, way, at_least):
    assert_passed(conformance("memory://", *way), at_least)


@both_ways(500, 470)
def test_c_example(conformance, root, way, at_least):
    assert_passed(
        conformance(f"example://{root}/", "--plugin", native.example_library(), *way), at_least
    )
    assert not list(root.iterdir())


@both_ways(480, 450)
def test_s3(conformance, request, way, at_least):
    # MinIO is both stricter and quicker than moto, so it takes the longer run.
    s3_endpoint = request.getfixturevalue("s3_endpoint" if way else "minio_endpoint")
    bucket = servers.new_s3_bucket(s3_endpoint)
    run = conformance(f"s3://{bucket}/not/yet", f"--option=endpoint_url={s3_endpoint}", *way)
    assert_passed(run, at_least)
    client = servers.s3_client(s3_endpoint)
    assert "Contents" not in client.list_objects_v2(Bucket=bucket)
    assert "Uploads" not in client.list_multipart_uploads(Bucket=bucket)


@pytest.mark.parametrize(
    ("way", "at_least"),
    [
        # The emulator slows down as a bucket fills, so these get a bucket of their own.
        pytest.param([f"-k{name}" for name in MANY_REQUESTS], 12, id="many_requests"),
        pytest.param([f"--skip={name}" for name in MANY_REQUESTS], 470, id="direct"),
        # Its directories and names are S3's code, which the test above takes through C.
        pytest.param([*THROUGH_C, "-kread", "-kappend", "-ksync"], 100, id="through_c"),
    ],
)
def test_gcs(conformance, gcs_endpoint, way, at_least):
    bucket = servers.new_gcs_bucket(gcs_endpoint)
    environment = {**os.environ, "STORAGE_EMULATOR_HOST": gcs_endpoint}
    run = conformance(f"gs://{bucket}/", "--option=token=anon", *way, env=environment)
    assert_passed(run, at_least)
    listing = urllib.request.urlopen(f"{gcs_endpoint}/storage/v1/b/{bucket}/o").read()
    assert b'"name"' not in listing


def test_the_plugin_that_defects_are_planted_in(conformance, edited, tmp_path):
    (root := tmp_path / "a [root]*").mkdir()
    assert_passed(conformance(f"complete://{root}", "--plugin", edited()), 515)


def test_the_other_readings_of_the_header(conformance, edited, root):
    library = edited(
        "== 0 && is_folder(path);",
        "== 0 && (is_folder(path) || !refuse(ENOTDIR, status));",
        "if (is_folder(from)) return (void)refuse(EISDIR, status);",
        "",
        "if (strcmp(from, to) == 0) return (void)refuse(EBUSY, status);",
        "if (is_folder(to)) to = join(to, strrchr(from, '/') + 1);"
        "if (strcmp(from, to) == 0) return (void)check(access(from, F_OK), status);",
        "size_t done = 0;",
        "$ if (offset >> 40) return refuse(EIO, status);",
    )
    assert_passed(conformance(f"complete://{root}", "--plugin", library, *HEAVY), 470)


OPTIONAL = [
    *("ops.new_read_only_memory_region_from_file", "ops.recursively_create_dir", "ops.copy_file"),
    *("ops.delete_recursively", "ops.rename_file", "ops.paths_exist", "ops.is_directory"),
    *("ops.get_file_size", "ops.translate_name", "ops.get_matching_paths"),
    *("ops.new_appendable_file", "writer.tell", "writer.sync", "writer.flush"),
]


@pytest.mark.parametrize(
    "lacking",
    [
        [],
        ["ops.stat"],
        ["ops.get_children", "ops.delete_file", "ops.delete_dir", "ops.path_exists"],
    ],
    ids=["no_optional_op", "no_stat", "hardly_any"],
)
def test_what_a_plugin_lacks_is_unsupported(conformance, edited, root, lacking):
    run = conformance(f"complete://{root}", "--plugin", edited(without=OPTIONAL + lacking), *HEAVY)
    assert_passed(run, 150)
    for case in ("append.keeps_old_bytes", "sync.visible", "write.tell", "default.copy_file"):
        assert run.results[case]["verdict"] == "unsupported"
    assert not list(root.iterdir())


def test_a_slot_that_always_answers_unimplemented_is_unsupported(conformance, edited, root):
    library = edited("open_writer(path, O_APPEND, file, status);", "refuse(ENOSYS, status);")
    run = conformance(f"complete://{root}", "--plugin", library, "-k", "append", "-k", "read.whole")
    assert_passed(run, 1)
    assert run.results["append.creates"]["verdict"] == "unsupported"


WRITING = [
    *("ops.new_writable_file", "ops.new_appendable_file", "ops.create_dir", "ops.delete_file"),
    *("ops.delete_dir", "ops.recursively_create_dir", "ops.delete_recursively", "ops.rename_file"),
    "ops.copy_file",
]


def test_a_read_only_plugin_is_checked_against_a_prepared_tree(conformance, edited, root):
    plugin = [f"complete://{root}", "--plugin", edited(without=WRITING)]
    undeclared = conformance(*plugin)
    assert (undeclared.code, "--trait read_only" in undeclared.output) == (2, True)
    unprepared = conformance(*plugin, "--trait=read_only")
    assert (unprepared.code, "--prepare" in unprepared.output) == (2, True)

    assert conformance("--prepare", root).code == 0
    tree = sorted(root.rglob("*"))
    assert_passed(conformance(*plugin, "--trait=read_only"), 180)
    assert sorted(root.rglob("*")) == tree

    defective = edited("return done;", "return n;", without=WRITING)
    assert (
        conformance(plugin[0], "--plugin", defective, "--trait=read_only", "-k", "read").code == 1
    )
    can_write = conformance(root, "--trait=read_only", "-k", "denied.read_only.delete_file")
    assert can_write.code == 1
