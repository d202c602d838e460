"""`tffs conformance` as a user and a CI system meet it."""

import os
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from support import native, servers

TRUNCATES = ("path, O_APPEND,", "path, O_TRUNC,")
FOUR_VERDICTS = {
    "read.whole": "passed",
    "append.keeps_old_bytes": "failed",
    "sync.visible": "crashed",
    "write.tell": "unsupported",
}


@pytest.fixture
def mixed(edited, root):
    """The arguments of a run that has one case with each verdict."""
    crash = ("if (drain(w, status) == 0)", 'fputs("\\033[2J<b>\\xff", stderr), abort(); $')
    library = edited(*TRUNCATES, *crash, without=["writer.tell"])
    return [f"complete://{root}", "--plugin", library, *(f"--case={id}" for id in FOUR_VERDICTS)]


def test_a_failure_shows_calls_expectation_and_a_command_that_reruns_it(conformance, mixed):
    run = conformance(*mixed)
    assert run.code == 1
    assert {id: result["verdict"] for id, result in run.results.items()} == FOUR_VERDICTS
    assert "1 passed, 1 failed, 1 crashed, 1 unsupported" in run.output
    for line in ("new_appendable_file('f') -> OK", "expected: b'asdfqwer'", "came:     b'qwer'"):
        assert line in run.output
    assert "\x1b" not in run.output
    rerun = run.results["append.keeps_old_bytes"]["rerun"]
    assert rerun in run.output
    again = conformance(*shlex.split(rerun)[2:])
    assert (again.code, list(again.results)) == (1, ["append.keeps_old_bytes"])


def test_junit_xml(conformance, mixed, tmp_path):
    conformance(*mixed, "--junit-xml", path := tmp_path / "new folder" / "junit.xml")
    suite = ElementTree.parse(path).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == [*"4111"]
    tags = {case.get("name"): [child.tag for child in case] for case in suite}
    assert list(tags.items()) == list(
        zip(FOUR_VERDICTS, [[], ["failure"], ["error"], ["skipped"]], strict=True)
    )
    assert "SIGABRT" in suite.find("*/error").get("message")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.cells, self.tags, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attributes).keys()
        self.cells += [dict(attributes).get("class")] * (tag == "td")

    def handle_data(self, data):
        self.text += data


def test_html_shows_runs_side_by_side(conformance, mixed, root, tmp_path):
    conformance(*mixed, "--json", first := tmp_path / "first.json", "--name=<script>")
    conformance(root, "--json", second := tmp_path / "second.json", "-k", "read.whole")
    html = tmp_path / "page.html"
    assert conformance("--beside", first, "--beside", second, "--html", html).code == 0
    page = Page(html.read_text())
    assert page.cells[-8::2] == list(FOUR_VERDICTS.values())
    assert page.cells[-7::2] == ["passed", "absent", "absent", "absent"]
    assert "script" not in page.tags
    assert "<script>" in page.text
    assert "[2J<b>" in page.text


def test_baseline(conformance, mixed, edited, tmp_path):
    baseline = ["--baseline", path := tmp_path / "known.txt"]
    assert conformance(*mixed, *baseline).code == 2
    assert conformance(*mixed, *baseline, "--update-baseline").code == 0
    assert path.read_text().split()[-2:] == ["append.keeps_old_bytes", "sync.visible"]
    assert conformance(*mixed, *baseline).code == 0
    assert conformance(*mixed, *baseline, "-k", "append.pieces").code == 1

    half_mended = [mixed[0], "--plugin", edited(*TRUNCATES), *mixed[3:], *baseline]
    run = conformance(*half_mended)
    assert run.code == 1
    assert "UNEXPECTED PASS sync.visible" in run.output
    assert conformance(*half_mended[:3], "-ksync.visible", *baseline, "--update-baseline").code == 0
    assert path.read_text().splitlines()[1:] == ["append.keeps_old_bytes"]


def test_an_updated_baseline_keeps_its_comments(conformance, root, tmp_path):
    kept = "# Until the next release.\nsync.again  # The server buffers.\n"
    (path := tmp_path / "known.txt").write_text(f"{kept}read.whole  # Mended.\n")
    assert conformance(root, "-kread.whole", "--baseline", path, "--update-baseline").code == 0
    assert path.read_text() == kept


def test_a_failing_set_up_is_a_failure(conformance, edited, root):
    library = edited("open_writer(path, O_TRUNC, file, status);", "refuse(EIO, status);")
    result = conformance(f"complete://{root}", "--plugin", library, "-kread.whole").results
    assert result["read.whole"]["verdict"] == "failed"
    assert "set-up" in result["read.whole"]["message"]


def test_a_plugin_that_declares_nothing_is_held_to_posix(conformance, edited, root):
    lazy = edited("if (is_folder(path)) return refuse(EISDIR, status);", "")
    arguments = [f"complete://{root}", "--plugin", lazy, "-kstatus.new_random_access_file.*_dir"]
    assert conformance(*arguments).code == 1
    assert conformance(*arguments, "--trait=lazy_open").code == 0
    assert conformance(root, "--profile=object-store", "-kwrite.hidden_until_close").code == 1


def test_selection(conformance, root):
    run = conformance(root, "-k", "fresh", "-k", "read.region_*", "--skip", "*page", "-v")
    assert {"fresh.created", "read.region_large"} < run.results.keys()
    assert not {"read.region", "read.region_page"} & run.results.keys()
    assert "PASSED fresh.created" in run.output
    assert conformance("--list", "-k", "sync.again").output.startswith("sync.again\tA second")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("{root}/missing", "cannot make a folder"),
        ("nowhere://x", "unknown scheme"),
        ("example://{root} --plugin {root}/none.so", "none.so"),
        ("other://{root} --plugin {example}", "has no scheme 'other'"),
        ("{root} -k no.such.case", "no case matches"),
        ("{root} -k extra.configuration", "no case passed"),
        ("{root} -k read.pinned", "no case passed"),
        ("{root} --option colour=red", "cannot start the plugin"),
        ("{root} --option colour", "KEY=VALUE"),
        ("{root} --junit-xml /dev/null/junit.xml", "/dev/null"),
        ("--beside {example} --html {root}/page.html", "not a report"),
        ("", "ROOT_URI"),
    ],
)
def test_exit_2_names_the_cause(conformance, root, arguments, cause):
    run = conformance(*arguments.format(root=root, example=native.example_library()).split())
    assert run.code == 2
    assert cause in run.output
    assert "Traceback" not in run.output
    assert not list(root.iterdir())


def test_secrets_reach_no_report(conformance, edited, root, tmp_path):
    library = edited(
        "static void cleanup(",
        "static char secret[99];"
        "static void set(FS, const TF_Filesystem_Option* option, STATUS) {"
        "  if (*option->name == 't') memcpy(secret, option->value->values->buffer_val.buf, 14);"
        "} $",
        ".init = init,",
        "$ .set_filesystem_configuration_option = set,",
        "static void sync_file(const TF_WritableFile* file, STATUS) {",
        "static char secret[99]; $"
        'fprintf(stderr, "%s %s", secret, getenv("AWS_SECRET_ACCESS_KEY"));'
        "return TF_SetStatus(status, TF_UNAUTHENTICATED, secret);",
    )
    files = [tmp_path / "junit.xml", tmp_path / "page.html"]
    run = conformance(
        *(f"complete://{root}", "--plugin", library, "-ksync.visible"),
        *("--option=token=hunter2hunter2", "--option=region=north"),
        *("--junit-xml", files[0], "--html", files[1]),
    )
    assert run.results["sync.visible"]["stderr"] == "*** ***"
    assert "--option 'token=***' --option region=north" in run.output
    for text in (run.output, run.json, *(file.read_text() for file in files)):
        assert "hunter2" not in text
        assert servers.SECRET not in text


def test_an_fsspec_filesystem_can_be_judged(conformance, root):
    run = conformance(f"file://{root}", "--fsspec", "-k", "read.across_end", "-k", "append.pieces")
    assert (run.code, run.counts["passed"]) == (0, 2)
    assert "Protocol not known" in conformance("nowhere://x", "--fsspec").output


def test_the_report_on_tensorflow_io_is_true(conformance, minio_endpoint):
    bucket = servers.new_s3_bucket(minio_endpoint)
    run = conformance(
        *(f"s3://{bucket}", "--plugin", native.tensorflow_io_library("s3")),
        *("--profile=object-store", "--trait=lazy_open", "-kread.across_end", "-ksync.again"),
        *(
            "-kappend.keeps_old_bytes",
            "-kmove.copy_empty",
            "-kmove.rename_siblings",
            "-kdir.create",
        ),
        env=native.tensorflow_io_environment(s3=minio_endpoint),
    )
    failed = {id for id, result in run.results.items() if result["verdict"] == "failed"}
    assert failed == {"move.copy_empty", "move.rename_siblings", "dir.create"}
    assert (run.code, run.counts["passed"]) == (1, 3)
    assert "Contents" not in servers.s3_client(minio_endpoint).list_objects_v2(Bucket=bucket)


def test_the_crash_of_tensorflow_io_on_gs_is_survived(conformance, fake_gcs_endpoint):
    environment = native.tensorflow_io_environment(gs=fake_gcs_endpoint)
    del environment["GCS_READ_CACHE_BLOCK_SIZE_MB"]
    run = conformance(
        *(f"gs://{servers.new_gcs_bucket(fake_gcs_endpoint)}", "-kread.whole", "-kread.head"),
        *("--plugin", native.tensorflow_io_library("gs"), "--profile=object-store"),
        env=environment,
    )
    assert (run.code, run.counts["crashed"]) == (1, 2)
    assert "SIGSEGV" in run.output


ADOPTION = """
import pytest
from tffs.conformance import Target
from tffs.conformance.testing import test_conformance
from tffs.plugins.local import LocalPlugin

class Mine(LocalPlugin):
    new_appendable_file = LocalPlugin.new_writable_file

@pytest.fixture(scope="{scope}")
def conformance_target():
    return Target({root!r}, Mine)
"""


@pytest.mark.parametrize("scope", ["module", "function"])
def test_one_fixture_adopts_the_suite(root, tmp_path, scope):
    (tmp_path / "test_mine.py").write_text(ADOPTION.format(scope=scope, root=str(root)))
    chosen = "read.whole or append.pieces or extra.configuration"
    command = [sys.executable, "-m", "pytest", "-q", "-k", chosen]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "1 failed, 1 passed, 1 skipped" in run.stdout
    assert "new_appendable_file('f')" in run.stdout
    assert not list(root.iterdir())


def test_an_adopted_plugin_that_cannot_start_is_tried_once_and_shows_no_password(tmp_path):
    source = ADOPTION.format(scope="module", root="mine://me:hunter2@host")
    broken = "def __init__(self): open('starts', 'a').write('x'), {}['endpoint']"
    source = source.replace("new_appendable_file = LocalPlugin.new_writable_file", broken)
    (tmp_path / "test_mine.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "-k", "read.whole or append.pieces"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "2 failed" in run.stdout
    assert "cannot start the plugin: KeyError: 'endpoint'" in run.stdout
    assert "hunter2" not in run.stdout
    assert (tmp_path / "starts").read_text() == "x"
