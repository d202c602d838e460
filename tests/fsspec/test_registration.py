"""How fsspec finds tffs. Each test is a new process, since registration is for good."""

import os
import pickle
import subprocess
import sys
import textwrap

import fsspec
import pytest
from support.needs import need_module

import tffs
from tffs.fsspec import class_path


def run(code, *args, stdin=b"", **env):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code), *map(str, args)]
    result = subprocess.run(command, env=os.environ | env, input=stdin, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().strip()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_text("content")
    return tmp_path / "file"


READ = """
    import sys, fsspec
    assert "tffs" not in sys.modules
    with fsspec.open(sys.argv[1], "r") as file:
        print(file.read(), type(file.buffer).__module__)
"""


@pytest.mark.parametrize("prefix", ["tffs+file", "tffs::file", "tffs+example", "tffs::example"])
def test_urls_work_with_no_import(file, example_library, prefix):
    output = run(READ, f"{prefix}://{file}", TFFS_PLUGINS=str(example_library))
    assert output == "content tffs.fsspec.files"


@pytest.mark.parametrize("prefix", ["tffs+my-disk", "tffs::my-disk"])
def test_a_scheme_from_an_entry_point(file, tmp_path, prefix):
    (tmp_path / "disk-1.dist-info").mkdir()
    (tmp_path / "disk-1.dist-info/METADATA").write_text("Name: disk\nVersion: 1\n")
    (tmp_path / "disk-1.dist-info/entry_points.txt").write_text("[tffs]\nmy-disk = disk\n")
    (tmp_path / "disk.py").write_text(
        "import tffs, tffs.plugins.fsspec\n"
        "@tffs.hookimpl\n"
        "def tffs_filesystems():\n"
        "    return {'my-disk': lambda: tffs.plugins.fsspec.FsspecPlugin('file')}\n"
    )
    assert run(READ, f"{prefix}://{file}", PYTHONPATH=str(tmp_path)) == "content tffs.fsspec.files"


@pytest.mark.parametrize("early", ["pass", "import fsspec"])
def test_a_loaded_plugin_needs_no_start_up_file(file, example_library, early):
    code = f"""
        import sys
        sys.meta_path[:] = [f for f in sys.meta_path if type(f).__module__ != "_tffs_startup"]
        {early}
        import tffs
        tffs.load_plugin(sys.argv[1])
        assert ("fsspec" in sys.modules) == ({early!r} != "pass")
        import fsspec
        print(fsspec.filesystem("tffs+example").cat(sys.argv[2]))
        print(fsspec.url_to_fs("tffs::example://" + sys.argv[2])[0].cat(sys.argv[2]))
    """
    assert run(code, example_library, file).split() == ["b'content'"] * 2


def test_the_chain_class_alone_serves_schemes_that_fsspec_knows(file):
    code = READ.replace(
        "import sys, fsspec",
        "import sys; sys.meta_path[:] = [f for f in sys.meta_path"
        ' if type(f).__module__ != "_tffs_startup"]; import fsspec',
    )
    assert run(code, f"tffs::file://{file}") == "content tffs.fsspec.files"


@pytest.mark.parametrize("position", [0, 1], ids=["before ours", "after ours"])
def test_another_import_hook_may_ask_all_the_others_too(file, position):
    hook = f"""
    import sys
    class Hook:
        def find_spec(self, *arguments):
            specs = (f.find_spec(*arguments) for f in sys.meta_path if f is not self)
            return next(filter(None, specs), None)
    sys.meta_path.insert({position}, Hook())"""
    assert run(hook + READ, f"tffs::file://{file}") == "content tffs.fsspec.files"


def test_protocols_are_taken_over_only_on_request():
    need_module("s3fs")
    code = """
        import fsspec, tffs
        for name in "s3", "gs", "gcs":
            assert fsspec.registry.get(name) is None
        assert fsspec.get_filesystem_class("s3").__module__ == "s3fs.core"
        tffs.register_fsspec("s3", "gs")
        for name in "s3", "s3a", "gs", "gcs":
            assert fsspec.get_filesystem_class(name).__module__ == "tffs.fsspec.protocols"
        fs, path = fsspec.url_to_fs("s3a://bucket/key")
        print(fs.unstrip_protocol(path))
    """
    assert run(code) == "s3://bucket/key"


def test_a_pickle_brings_its_native_library_to_a_fresh_process(file, example_library):
    fs = fsspec.filesystem("tffs+example")
    with fs.open(str(file)) as opened:
        data = pickle.dumps((fs, opened, fsspec.open(f"tffs+example://{file}")))
    code = """
        import pickle, sys
        fs, opened, lazy = pickle.load(sys.stdin.buffer)
        with opened, lazy as file:
            print(fs.cat(sys.argv[1]), opened.read(), file.read())
    """
    assert run(code, file, stdin=data).split() == ["b'content'"] * 3


@pytest.mark.parametrize("scheme", ["s3"])
def test_options_survive_pickle_and_json_and_stay_out_of_reprs(root, options):
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    fs = fsspec.filesystem("tffs+s3", key=os.environ["AWS_ACCESS_KEY_ID"], secret=secret, **options)
    fs.pipe(f"{root}/file", b"content")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).cat(sys.argv[1]))"
    assert run(code, f"{root}/file", stdin=pickle.dumps(fs)) == "b'content'"
    assert fsspec.AbstractFileSystem.from_json(fs.to_json()).cat(f"{root}/file") == b"content"
    with fs.open(f"{root}/file") as file:
        assert secret not in f"{fs} {fs!r} {file!r} {fs.get_mapper(root)!r}"


def test_an_unknown_scheme_lists_the_known_ones():
    for url in "tffs+nonsense://a", "tffs::nonsense://a":
        with pytest.raises(ValueError, match=r"unknown scheme 'nonsense'.*memory"):
            fsspec.open(url)
    assert "tffs+nonsense" not in fsspec.available_protocols()


def test_a_replaced_plugin_is_used_at_once():
    from tffs.plugins.memory import MemoryPlugin

    tffs.register("re.placed", MemoryPlugin, replace=True)
    assert "tffs+re.placed" in fsspec.available_protocols()
    fsspec.filesystem("tffs+re.placed").touch("file")
    tffs.register("re.placed", MemoryPlugin, replace=True)
    assert not fsspec.filesystem("tffs+re.placed").exists("file")
    assert class_path("tffs+re.placed") == "tffs.fsspec.protocols:tffs_plus_re_dot_placed"


def test_options_that_clients_give_to_every_filesystem_are_accepted():
    http = {"requote_redirect_url": False, "trust_env": True}
    fs = fsspec.filesystem("tffs+memory", client_kwargs=http, use_listings_cache=False)
    fs.pipe("options/file", b"content")
    assert tffs.read_bytes("memory://options/file") == b"content"
    with pytest.raises((TypeError, tffs.PluginError), match=r"nonsense|no arguments|positional"):
        fsspec.filesystem("tffs+memory", nonsense=1)


def test_the_start_up_file_imports_nothing():
    code = "import sys; print(*(m for m in sys.modules if 'fsspec' in m or m.endswith('tffs')))"
    assert run(code + "; assert '_tffs_startup' in sys.modules") == ""


def test_taking_over_nothing_is_pointed_out():
    with pytest.warns(UserWarning, match="no protocol was named"):
        tffs.register_fsspec()
