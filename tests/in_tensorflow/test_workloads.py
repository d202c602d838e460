"""Real work, on S3."""

import gzip
import zlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.util.event_pb2 import Event

import tffs

COMPRESSIONS = ["", "GZIP", "ZLIB"]


def interleaved(pattern, kind, compression):
    shards = tf.data.Dataset.list_files(pattern, seed=0)
    read = lambda path: kind(path, compression_type=compression)  # noqa: E731
    items = shards.interleave(read, cycle_length=4, num_parallel_calls=4).prefetch(64)
    return sorted(items.as_numpy_iterator())


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_record_shards(root, compression):
    random = np.random.default_rng(0)
    shards = [
        [random.bytes(random.integers(30_000)) for _ in range(n)] for n in (200, 0, 1, 50, 90)
    ]
    for number, records in enumerate(shards):
        with tf.io.TFRecordWriter(f"{root}/train-{number}", compression) as writer:
            for record in records:
                writer.write(record)
    tffs.write_bytes(f"{root}/test-0", b"not a record")
    expected = sorted(record for records in shards for record in records)
    assert interleaved(f"{root}/train-*", tf.data.TFRecordDataset, compression) == expected


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_text_shards(root, compression):
    compress = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}[compression]
    shards = [[b"%d %d " % (shard, n) * 300 for n in range(800)] for shard in range(5)]
    for number, lines in enumerate(shards):
        tffs.write_bytes(f"{root}/day={number}/part", compress(b"\n".join(lines)))
    expected = sorted(line for lines in shards for line in lines)
    assert interleaved(f"{root}/day=*/part", tf.data.TextLineDataset, compression) == expected


def test_a_cache_that_is_left_unfinished_leaves_nothing(root):
    assert list(tf.data.Dataset.range(9).cache(f"{root}/cache").take(1).as_numpy_iterator()) == [0]
    assert tffs.glob(f"{root}/*") == []


def test_a_saved_dataset(root):
    tf.data.Dataset.range(100).save(root)
    assert list(tf.data.Dataset.load(root).as_numpy_iterator()) == list(range(100))


# TensorFlow saves by way of a temporary directory under any name but s3://.
@pytest.mark.parametrize("scheme", ["s3", "tffs.s3"])
def test_checkpoints_rotate_and_restore(root, scheme):
    def manager():
        checkpoint = tf.train.Checkpoint(weights=tf.Variable(tf.zeros([3, 1 << 20])))
        return tf.train.CheckpointManager(checkpoint, root.replace("s3", scheme, 1), max_to_keep=2)

    first = manager()
    assert first.restore_or_initialize() is None
    for _ in range(3):
        first.checkpoint.weights.assign_add(tf.ones([3, 1 << 20]))
        first.save()
    files = [f"ckpt-{n}.{kind}" for n in (2, 3) for kind in ("data-00000-of-00001", "index")]
    assert tffs.listdir(root) == ["checkpoint", *files]

    second = manager()
    assert second.restore_or_initialize() == first.latest_checkpoint
    assert np.all(second.checkpoint.weights.numpy() == 3)
    second.checkpoint.restore(second.checkpoints[0]).assert_consumed()
    assert np.all(second.checkpoint.weights.numpy() == 2)


def test_saved_model_with_an_asset(root, tmp_path):
    (tmp_path / "greeting").write_text("hello")
    model = tf.Module()
    model.weight = tf.Variable(3.0)
    model.asset = tf.saved_model.Asset(str(tmp_path / "greeting"))
    model.call = tf.function(
        lambda x: (x * model.weight, tf.io.read_file(model.asset)), [tf.TensorSpec([])]
    )
    for _ in range(2):  # The second replaces the first.
        model.weight.assign_add(1.0)
        tf.saved_model.save(model, root)
    (tmp_path / "greeting").unlink()
    loaded = tf.saved_model.load(root)
    assert [value.numpy() for value in loaded.call(2.0)] == [10.0, b"hello"]


def test_keras_trains_saves_and_loads(root):
    def build():
        model = keras.Sequential([keras.Input([3]), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        return model

    x = np.random.default_rng(0).random([16, 3], "float32")
    model = build()
    callbacks = [
        keras.callbacks.ModelCheckpoint(root + "/epochs/{epoch}.keras"),
        keras.callbacks.ModelCheckpoint(f"{root}/last.weights.h5", save_weights_only=True),
        keras.callbacks.TensorBoard(f"{root}/logs"),
        keras.callbacks.BackupAndRestore(f"{root}/backup"),
    ]
    model.fit(x, x.sum(1), epochs=2, callbacks=callbacks, verbose=0)
    model.save(f"{root}/final.keras")

    assert tffs.listdir(root) == ["epochs", "final.keras", "last.weights.h5", "logs"]
    assert tffs.listdir(f"{root}/epochs") == ["1.keras", "2.keras"]
    from_weights = build()
    from_weights.load_weights(f"{root}/last.weights.h5")
    loaded = [keras.saving.load_model(f"{root}/{name}.keras") for name in ("final", "epochs/2")]
    for other in [from_weights, *loaded]:
        np.testing.assert_array_equal(other(x), model(x))
    records = tf.data.TFRecordDataset(tffs.glob(f"{root}/logs/train/events.*"))
    events = map(Event.FromString, records.as_numpy_iterator())
    assert [e.step for e in events for v in e.summary.value if v.tag == "epoch_loss"] == [0, 1]
