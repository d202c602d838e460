"""Registering, installing and pickling plugins."""

import dataclasses
import pickle
import shutil
import textwrap
import threading

import pytest
from core.helpers import run_python
from core.plugins import Primitives
from support.native import example_library

import tffs
from tffs import parallel, registry

GOOD = """
    import tffs, core.plugins
    @tffs.hookimpl
    def tffs_filesystems():
        return {"good": core.plugins.Primitives, "also-good": core.plugins.Primitives}
"""
NATIVE = """
    import pathlib, tffs
    @tffs.hookimpl
    def tffs_libraries():
        return [pathlib.Path(__file__).with_name("plugin.so")]
"""
BROKEN = {
    "crashes": ("raise RuntimeError('on purpose')", "on purpose"),
    "exits": ("raise SystemExit(3)", "SystemExit"),
    "hookless": ("", "no tffs_filesystems"),
    "misspelt": ("import tffs\n@tffs.hookimpl\ndef tffs_filesystem(): pass", "tffs_filesystem"),
    "greedy": (GOOD.replace('"good"', '"file"').replace("also-", ""), "taken: file, good"),
}


def install(site, scheme, source):
    """Lay a package out as an installer does."""
    (site / f"{scheme}_fs.py").write_text(textwrap.dedent(source))
    (info := site / f"{scheme}_fs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {scheme}_fs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[tffs]\n{scheme} = {scheme}_fs\n")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for scheme, (source, _) in BROKEN.items():
        install(site, scheme, source)
    install(site, "good", GOOD)
    install(site, "example", NATIVE)
    shutil.copy(example_library(), site / "plugin.so")
    return site


def test_an_entry_point_is_imported_only_for_its_scheme(site):
    code = """
        def loaded():
            return [name for name in sys.modules if name.endswith("_fs")]
        tffs.exists("memory://x")
        assert loaded() == []
        assert tffs.isdir("good:///") and tffs.isdir("also-good:///")
        assert loaded() == ["good_fs"]
        print(tffs.isdir("example:///"))
    """
    assert run_python(code, path=[site]) == "True"


def test_broken_entry_points_say_why_and_take_no_other_down(site):
    code = """
        from tffs import registry
        assert {"good", "also-good", "example"} <= registry.providers().keys()
        assert registry.provider("file").origin == "built in"
        assert sorted(registry.failures()) == sorted(sys.argv[1:])
        for scheme in sys.argv[1:]:
            try:
                tffs.exists(scheme + "://x")
            except tffs.PluginError as error:
                print(repr(error))
    """
    reasons = run_python(code, *BROKEN, path=[site]).splitlines()
    for (scheme, (_, cause)), reason in zip(BROKEN.items(), reasons, strict=True):
        assert f"{scheme}_fs" in reason
        assert cause in reason


def test_a_plugin_may_use_tffs_while_another_thread_waits_for_its_import(tmp_path):
    slow = """
    import __main__, threading, tffs, core.plugins
    __main__.user.start()
    while "slow_fs" not in str([f.f_locals.get("name") for f in __main__.frames(__main__.user)]):
        threading.Event().wait(0.001)
    tffs.register("extra", core.plugins.Primitives)
    assert tffs.exists("memory://")
    """
    install(tmp_path, "slow", slow + GOOD.replace('"good"', '"slow"'))
    code = """
        import threading, traceback
        def frames(thread):
            return [frame for frame, _ in traceback.walk_stack(sys._current_frames()[thread.ident])]
        user = threading.Thread(target=lambda: print(tffs.isdir("slow:///")))
        import slow_fs
        user.join()
    """
    assert run_python(code, path=[tmp_path]) == "True"


def test_tffs_plugins_loads_at_first_use_and_survives_a_bad_library(tmp_path):
    code = """
        assert tffs.isdir("/") and "tffs.abi" not in sys.modules
        assert tffs.isdir("example:///")
        tffs.load_plugin(sys.argv[1])
        print(*tffs.registry.failures().values())
    """
    libraries = f"{tmp_path}/missing.so::{example_library()}"
    assert "missing.so (TFFS_PLUGINS)" in run_python(
        code, example_library(), TFFS_PLUGINS=libraries
    )


def test_tffs_plugins_gets_only_free_schemes(tmp_path):
    install(tmp_path, "example", GOOD.replace('"good"', '"example"'))
    code = "print(tffs.registry.providers()['example'].origin)"
    origin = run_python(code, path=[tmp_path], TFFS_PLUGINS=str(example_library()))
    assert origin == "entry point example = example_fs"


def test_an_unknown_scheme_lists_the_known_ones():
    with pytest.raises(tffs.PluginError, match=r"unknown scheme 'nope'.*file, .*gs, .*memory"):
        tffs.open("nope://x")


@pytest.mark.parametrize(
    ("uri", "sdk", "extra"), [("S3A://b", "boto3", "s3"), ("gcs://b", "google", "gcs")]
)
def test_a_missing_sdk_names_the_extra(uri, sdk, extra):
    code = """
        sys.modules[sys.argv[2]] = None
        try:
            tffs.exists(sys.argv[1])
        except tffs.PluginError as error:
            print(error)
    """
    assert f"tffs[{extra}]" in run_python(code, uri, sdk)


@pytest.mark.parametrize(
    ("scheme", "factory", "cause"),
    [
        ("prim", Primitives, "replace=True"),
        ("s3a", Primitives, "'s3' is taken"),
        ("no good", Primitives, "cannot be a URI scheme"),
        ("fresh", Primitives(), "needs a class"),
    ],
)
def test_a_bad_registration_changes_nothing(scheme, factory, cause):
    before = registry.providers()
    with pytest.raises(tffs.PluginError, match=cause):
        tffs.register(scheme, factory)
    assert registry.providers() == before


def test_load_plugin_takes_a_taken_scheme_only_when_told():
    tffs.register("example", Primitives, replace=True)
    with pytest.raises(tffs.PluginError, match="taken"):
        tffs.load_plugin(example_library())
    with pytest.raises(tffs.PluginError, match="no scheme 'other'"):
        tffs.load_plugin(example_library(), ["example", "other"], replace=True)
    assert registry.take_over(example_library(), ["/local"]) == []
    assert registry.library_of("example") is None
    assert registry.take_over(example_library(), ["EXAMPLE:///x"]) == ["example"]
    assert registry.library_of("example") == str(example_library())


class Configured(Primitives):
    def __init__(self, **options):
        self.options = options


def test_only_equal_options_share_a_plugin():
    @dataclasses.dataclass
    class Key:
        secret: str

    def plugin(value):
        return tffs.filesystem("configured", value=value).table.plugin

    tffs.register("configured", Configured)
    assert plugin({"a": [1]}) is plugin({"a": [1]})
    assert plugin(1) is not plugin(True)
    key = Key("first")
    first = plugin(key)
    key.secret = "second"
    assert plugin(key) is not first


def test_64_threads_that_start_together_make_one_plugin():
    made, barrier = [], threading.Barrier(64)
    tffs.register("once", lambda: made.append(threading.Event().wait(0.01)) or Primitives())
    parallel.each(lambda _: (barrier.wait(), tffs.isdir("once:///")), range(64), 64)
    assert len(made) == 1


def test_a_pickle_takes_its_options_and_plugin_to_a_new_process(tmp_path):
    tffs.load_plugin(example_library(), replace=True)
    tffs.register("configured", Configured)
    sent = tffs.filesystem("example"), tffs.filesystem("configured", depth=3), tffs.listdir
    (tmp_path / "pickle").write_bytes(pickle.dumps(sent))
    code = """
        import pathlib, pickle, sys
        native, configured, listdir = pickle.loads(pathlib.Path(sys.argv[1], "pickle").read_bytes())
        print(native.listdir(sys.argv[1]), configured.table.plugin.options, listdir(sys.argv[1]))
    """
    assert run_python(code, tmp_path, prelude="") == "['pickle'] {'depth': 3} ['pickle']"


def test_a_plugin_that_cannot_be_pickled_is_found_by_its_scheme(watched):
    assert pickle.loads(pickle.dumps(tffs.filesystem("watched"))).table.plugin is watched


def test_memory_moves_a_directory_as_a_disk_does(tmp_path):
    top = f"memory://{tmp_path.name}"
    tffs.makedirs(f"{top}/old")
    with tffs.open(f"{top}/old/log", "wb") as file:
        with pytest.raises(FileNotFoundError):
            tffs.rename(f"{top}/old", f"{top}/missing/new")
        tffs.rename(f"{top}/old", f"{top}/new")
        file.write(b"late")
    assert tffs.read_bytes(f"{top}/new/log") == b"late"
    tffs.rmtree(top)
