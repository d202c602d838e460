"""Where TensorFlow expects something else of a filesystem than the rest of tffs does."""

import ctypes
import errno
import threading

import pytest
import tensorflow as tf
from support.relay import Reply

import tffs
from tffs.errors import Code, from_errno, from_status
from tffs.ops import Reader
from tffs.plugins.memory import MemoryPlugin

GFile = tf.io.gfile.GFile
MIB = 1 << 20


def refusing(is_refused):
    denied = Reply(403, body=b"<Error><Code>AccessDenied</Code></Error>")
    return lambda request, forward: denied if is_refused(request) else forward(request)


def test_flush_publishes(root):
    with GFile(f"{root}/log", "w") as file:
        for count in (1, 2):
            file.write("line\n")
            file.flush()
            assert tffs.read_bytes(f"{root}/log") == b"line\n" * count


def test_a_dropped_writer_keeps_its_data(root):
    GFile(f"{root}/file", "w").write("kept")
    assert tffs.read_bytes(f"{root}/file") == b"kept"


def test_a_dropped_writer_that_cannot_be_saved_says_so(relay, relayed, caplog):
    with relay.watching(refusing(lambda request: request.method == "PUT")):
        GFile(f"{relayed}/file", "w").write("lost")
    assert "/file' could not be saved" in caplog.text


def test_a_failed_close_raises(relay, relayed):
    file = GFile(f"{relayed}/file", "w")
    file.write("lost")
    refuse_all = refusing(lambda request: True)
    with relay.watching(refuse_all), pytest.raises(tf.errors.PermissionDeniedError, match="/file"):
        file.close()


def test_threads_may_share_a_file(root):
    def write(letter):
        for _ in range(40):
            file.write(letter * 100_000 + "\n")

    with GFile(f"{root}/log", "w") as file:
        file.write("")
        threads = [threading.Thread(target=write, args=[letter]) for letter in "abcde"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    written = sorted(tffs.read_bytes(f"{root}/log").decode().split())
    assert written == [letter * 100_000 for letter in "abcde" for _ in range(40)]


@pytest.mark.parametrize("size", [10, 3 * MIB])
def test_one_open_handle_follows_a_growing_object(root, size):
    with tf.io.TFRecordWriter(f"{root}/events") as writer:
        writer.flush()
        records = tf.compat.v1.io.tf_record_iterator(f"{root}/events")
        for step in range(3):
            assert list(records) == []
            writer.write(record := bytes([step]) * size)
            writer.flush()
            assert list(records) == [record]


def test_a_reader_does_not_follow_into_another_file(root):
    def write(*records):
        with tf.io.TFRecordWriter(f"{root}/events") as writer:
            for record in records:
                writer.write(record)

    write(b"old")
    records = tf.compat.v1.io.tf_record_iterator(f"{root}/events")
    assert list(records) == [b"old"]
    write(b"new", b"more")
    assert list(records) == []


def test_a_file_that_is_replaced_in_mid_read_is_an_error(root):
    tffs.write_bytes(f"{root}/file", b"a" * 2 * MIB)
    with GFile(f"{root}/file", "rb") as file:
        file.seek(0)  # Opens it.
        tffs.write_bytes(f"{root}/file", b"b" * 3 * MIB)
        with pytest.raises(tf.errors.AbortedError, match="changed"):
            file.read()


@pytest.mark.parametrize(
    "consume",
    [
        lambda path: GFile(path).read(),
        lambda path: list(GFile(path)),
        lambda path: GFile(path).readlines(),
        lambda path: tf.io.read_file(path),
        lambda path: list(tf.data.TextLineDataset(path)),
    ],
    ids=["read", "iterate", "readlines", "read_file", "dataset"],
)
def test_a_failed_read_is_not_the_end_of_the_file(relay, relayed, consume):
    tffs.write_bytes(f"{relayed}/text", (b"x" * 99_999 + b"\n") * 30)
    is_past_the_start = lambda r: not r.headers.get("range", "bytes=0-").startswith("bytes=0-")  # noqa: E731
    with (
        relay.watching(refusing(is_past_the_start)),
        pytest.raises(tf.errors.PermissionDeniedError),
    ):
        consume(f"{relayed}/text")


def test_denied_is_not_absent(relay, relayed):
    with relay.watching(refusing(lambda request: True)):
        for call in (tf.io.gfile.exists, lambda path: tf.io.gfile.glob(f"{path}/*")):
            with pytest.raises(tf.errors.PermissionDeniedError):
                call(relayed)


def test_writing_to_a_mistyped_bucket_does_not_create_it(bucket):
    with pytest.raises(tf.errors.NotFoundError, match="NoSuchBucket"):
        tf.io.write_file(f"s3://{bucket}-typo/file", "data")
    with pytest.raises(tf.errors.NotFoundError, match="NoSuchBucket"):
        tf.summary.create_file_writer(f"s3://{bucket}-typo/")


def test_walk_lists_each_directory_once(relay, relayed):
    for name in "a", "b", "sub/c":
        tffs.write_bytes(f"{relayed}/{name}", b"")
    with relay.watching() as requests:
        found = list(tf.io.gfile.walk(relayed))
    assert found == [(relayed, ["sub"], ["a", "b"]), (f"{relayed}/sub", [], ["c"])]
    assert len(requests) == 2


def test_walk_does_not_skip_what_it_cannot_list(relay, relayed):
    tffs.write_bytes(f"{relayed}/sub/file", b"")
    with (
        relay.watching(refusing(lambda request: "sub" in request.target)),
        pytest.raises(tf.errors.PermissionDeniedError, match="/sub"),
    ):
        list(tf.io.gfile.walk(relayed))


@pytest.mark.parametrize("dots", [b".", b".."])
def test_a_key_with_dots_does_not_lead_a_listing_elsewhere(relay, relayed, dots):
    def with_dots(request, forward):  # S3 allows such keys, but MinIO does not.
        reply = forward(request)
        return Reply(reply.status, reply.headers, reply.body.replace(b"DOTS", dots))

    for name in "file", "DOTS/other":
        tffs.write_bytes(f"{relayed}/{name}", b"")
    with relay.watching(with_dots):
        assert tf.io.gfile.listdir(relayed) == ["file"]
        assert tf.io.gfile.glob(f"{relayed}/*") == [f"{relayed}/file"]
        assert list(tf.io.gfile.walk(relayed)) == [(relayed, [], ["file"])]


class Failing(MemoryPlugin, Reader):
    def stat(self, uri):
        name = uri.rpartition("/")[2]
        raise (
            from_status(Code[name], "the cause", uri)
            if name in Code.__members__
            else KeyError(name)
        )

    def new_random_access_file(self, uri):
        return self

    def read(self, offset, buffer):
        raise from_errno(errno.EOVERFLOW, None)


@pytest.fixture(scope="module")
def failing():
    tffs.register("failing", Failing)
    return "failing://host"


@pytest.mark.parametrize("code", [code for code in Code if code], ids=lambda code: code.name)
def test_each_status_is_its_own_error(failing, code):
    with pytest.raises(tf.errors.OpError, match=f"the cause.*{code.name}") as caught:
        tf.io.gfile.stat(f"{failing}/{code.name}")
    assert type(caught.value).__name__ == code.name.title().replace("_", "") + "Error"


def test_a_bug_in_a_plugin_is_an_internal_error(failing):
    with pytest.raises(tf.errors.InternalError, match="KeyError"):
        tf.io.gfile.stat(f"{failing}/bug")


def test_an_out_of_range_failure_is_not_the_end_of_the_file(failing):
    with pytest.raises(tf.errors.UnknownError):
        GFile(f"{failing}/file").read(1)


def test_reads_land_in_the_tensor_itself():
    addresses = []

    class Watching(Reader):
        def __init__(self, file):
            self._file = file

        def read(self, offset, buffer):
            addresses.append(ctypes.addressof(ctypes.c_char.from_buffer(buffer)))
            return self._file.read(offset, buffer)

    class Plugin(MemoryPlugin):
        def new_random_access_file(self, uri):
            return Watching(super().new_random_access_file(uri))

    tffs.register("watching", Plugin)
    prefix = "watching://top/checkpoint"
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=["x"], shape_and_slices=[""], tensors=[tf.ones(MIB)]
    )
    (tensor,) = tf.raw_ops.RestoreV2(
        prefix=prefix, tensor_names=["x"], shape_and_slices=[""], dtypes=[tf.float32]
    )
    assert tensor._numpy().ctypes.data in addresses


def test_requests_of_the_common_calls(relay, relayed):
    def methods(function, *arguments):
        with relay.watching() as requests:
            function(*arguments)
        return [request.method for request in requests]

    def write_flush_and_close(path):
        with tf.io.TFRecordWriter(path) as writer:
            writer.write(b"record")
            writer.flush()

    assert methods(write_flush_and_close, f"{relayed}/a") == ["PUT"]
    assert methods(lambda: list(tf.data.TFRecordDataset(f"{relayed}/a"))) == ["GET"]
    assert methods(tf.io.gfile.exists, f"{relayed}/a") == ["HEAD"]
    assert methods(tf.io.gfile.glob, f"{relayed}/*") == ["GET"]
    assert methods(tf.io.gfile.isdir, relayed) == ["GET"]
    assert methods(tf.io.gfile.makedirs, relayed) == ["GET"]
