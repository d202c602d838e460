import os
import subprocess
import threading

import pytest


class Boom(Exception):
    pass


def write_in_every_way(fs, root, local):
    local.write_bytes(b"put")
    fs.put(str(local), f"{root}/put")
    fs.pipe({f"{root}/piped": b"piped", f"{root}/empty": b""})
    with fs.open(f"{root}/old", "ab") as file:
        file.write(b" and new")
    fs.write_text(f"{root}/text", "text")


def test_files_appear_whole_at_the_end(fs, root, tmp_path):
    fs.pipe(f"{root}/old", b"old")
    with fs.transaction:
        with fs.transaction:
            write_in_every_way(fs, root, tmp_path / "local")
        unclosed = fs.open(f"{root}/unclosed", "w")
        unclosed.write("unclosed")
        assert fs.cat(f"{root}/[!.]*") == {f"{root}/old": b"old"}
    contents = {name.rpartition("/")[2]: data for name, data in fs.cat(f"{root}/*").items()}
    named = {name: name.encode() for name in ("put", "piped", "text", "unclosed")}
    assert contents == {**named, "old": b"old and new", "empty": b""}


def test_an_exception_leaves_nothing(fs, root, tmp_path):
    fs.pipe(f"{root}/old", b"old")
    with pytest.raises(Boom), fs.transaction:
        write_in_every_way(fs, root, tmp_path / "local")
        raise Boom
    assert fs.cat(f"{root}/*") == {f"{root}/old": b"old"}


def test_a_file_whose_own_block_failed_is_not_committed(fs, root):
    with fs.transaction:
        with pytest.raises(Boom), fs.open(f"{root}/half", "wb") as file:
            file.write(b"half")
            raise Boom
        fs.pipe(f"{root}/whole", b"whole")
    assert fs.find(root) == [f"{root}/whole"]


def test_a_failed_commit_ends_the_transaction(fs, root):
    with pytest.raises(FileExistsError), fs.transaction:
        fs.pipe(f"{root}/taken", b"ours", mode="create")
        fs.pipe(f"{root}/after", b"ours")
        rival = threading.Thread(target=fs.pipe, args=(f"{root}/taken", b"rival"))
        rival.start()
        rival.join()
    fs.pipe(f"{root}/later", b"later")
    assert fs.cat(f"{root}/*") == {f"{root}/taken": b"rival", f"{root}/later": b"later"}


@pytest.mark.parametrize("scheme", ["file", "example"])
def test_on_a_disk_no_append_is_lost(fs, root):
    fs.pipe(f"{root}/log", b"old")
    with fs.transaction:
        for name in "log", "log", "new/log", "new/log":
            with fs.open(f"{root}/{name}", "ab") as file:
                file.write(b" at %d" % file.tell())
        with open(f"{root}/log", "ab") as rival:
            rival.write(b" rival")
    assert fs.cat(f"{root}/log") == b"old rival at 3 at 3"
    assert fs.cat(f"{root}/new/log") == b" at 0 at 0"


@pytest.mark.parametrize("scheme", ["file"])
@pytest.mark.parametrize(("mode", "content"), [("wb", b"new"), ("ab", b"oldnew")])
def test_a_file_keeps_its_mode_and_its_link(fs, root, mode, content):
    fs.pipe(f"{root}/secret", b"old")
    os.chmod(f"{root}/secret", 0o600)
    os.symlink("secret", f"{root}/link")
    with fs.transaction, fs.open(f"{root}/link", mode) as file:
        file.write(b"new")
        assert {entry.stat().st_mode & 0o777 for entry in os.scandir(root)} == {0o600}
    assert (fs.cat(f"{root}/secret"), os.readlink(f"{root}/link")) == (content, "secret")
    assert fs.info(f"{root}/secret")["mode"] & 0o777 == 0o600


@pytest.mark.parametrize("scheme", ["file", "example"])
@pytest.mark.parametrize("mode", ["wb", "ab", "xb"])
def test_closed_files_wait_without_descriptors(fs, root, mode):
    before = len(os.listdir("/dev/fd"))
    with fs.transaction:
        for number in range(100):
            with fs.open(f"{root}/{number}", mode) as file:
                file.write(b"x")
        assert len(os.listdir("/dev/fd")) < before + 50
    assert fs.du(root) == 100


@pytest.mark.parametrize("scheme", ["file", "example"])
@pytest.mark.parametrize("name", ["old", "new"])
def test_an_append_is_refused_before_anything_is_shown(fs, root, name):
    fs.pipe(f"{root}/old", b"old")
    with pytest.raises(OSError, match="content_type"), fs.transaction:
        fs.pipe(f"{root}/first", b"")
        fs.open(f"{root}/{name}", "ab", content_type="a/b").close()
    assert os.listdir(root) == ["old"]


@pytest.mark.parametrize("scheme", ["file"])
def test_a_pipe_is_opened_once(fs, root):
    os.mkfifo(pipe := f"{root}/pipe")
    with subprocess.Popen(["cat", pipe], stdout=subprocess.PIPE) as reader:
        with fs.transaction, fs.open(pipe, "ab") as file:
            file.write(b"bytes")
        assert reader.stdout.read() == b"bytes"


def test_threads_have_transactions_of_their_own(fs, root):
    def fail():
        with pytest.raises(Boom), fs.transaction:
            fs.pipe(f"{root}/theirs", b"theirs")
            raise Boom

    with fs.transaction:
        fs.pipe(f"{root}/ours", b"ours")
        (other := threading.Thread(target=fail)).start()
        other.join()
        assert not fs.exists(f"{root}/ours")
    assert fs.cat(f"{root}/*") == {f"{root}/ours": b"ours"}


def test_start_and_end(fs, root):
    fs.start_transaction()
    fs.pipe(f"{root}/file", b"1")
    assert not fs.exists(f"{root}/file")
    fs.end_transaction()
    assert fs.cat(f"{root}/file") == b"1"


def test_commit_and_discard_by_hand(fs, root):
    kept, dropped = (fs._open(f"{root}/{name}", "wb", autocommit=False) for name in "ab")
    for file in kept, dropped:
        file.write(b"1")
        file.close()
    assert not fs.exists(f"{root}/a")
    kept.commit()
    dropped.discard()
    assert fs.cat(f"{root}/*") == {f"{root}/a": b"1"}
