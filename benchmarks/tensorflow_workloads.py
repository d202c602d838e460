"""What tensorflow_io.py runs in each TensorFlow. tffs may be missing from this environment."""

import fnmatch
import importlib
import json
import os
import statistics
import sys
import tempfile
import time

import boto3
import tensorflow as tf

KIB, MIB = 1 << 10, 1 << 20
RECORD = 16 * KIB
BUCKET = os.environ["BUCKET"]
server = boto3.client("s3", endpoint_url=os.environ["SERVER"])


class Workload:
    """`prepare` runs once, off the link. `run` is timed, and `check` is given its result."""

    def prepare(self, root):
        pass


class ReadShards(Workload):
    def __init__(self, shards, size):
        self.shards, self.records = shards, max(size // RECORD, 1)
        self.name = f"tf.data, {shards} shards of {self.records * RECORD / MIB:g} MiB"

    def prepare(self, root):
        for shard in range(self.shards):
            with tf.io.TFRecordWriter(f"{root}/shard-{shard:05}") as writer:
                for _ in range(self.records):
                    writer.write(os.urandom(RECORD))

    def run(self, root):
        files = tf.data.Dataset.list_files(f"{root}/shard-*", seed=0)
        records = files.interleave(tf.data.TFRecordDataset, cycle_length=8, num_parallel_calls=8)
        self.batches = iter(records.batch(256))
        return sum(int(tf.reduce_sum(tf.strings.length(batch))) for batch in self.batches)

    def check(self, root, size):
        del self.batches  # Not timed: this can wait for the autotuner to wake, on any filesystem.
        assert size == self.shards * self.records * RECORD  # The reader verifies each checksum.


class Checkpointing(Workload):
    def __init__(self, count, size):
        self.values = [tf.fill([size // 4], number + 1.0) for number in range(count)]
        self.name = f"{self.verb} a checkpoint, {count} variables of {size / MIB:.3g} MiB"
        self.saved = tf.train.Checkpoint(layers=[tf.Variable(value) for value in self.values])
        self.restored = tf.train.Checkpoint(layers=[tf.Variable(0 * v) for v in self.values])

    def require_restored(self):
        for variable, value in zip(self.restored.layers, self.values, strict=True):
            assert tf.reduce_all(variable == value)
            variable.assign(0 * value)


class Save(Checkpointing):
    verb = "Save"

    def run(self, root):
        return tf.train.CheckpointManager(self.saved, f"{root}/{time.time_ns()}", 1).save()

    def check(self, root, path):
        # From the server itself: reading over the link would take most of the run's time.
        folder, name = os.path.split(path)
        with tempfile.TemporaryDirectory() as local:
            prefix = folder.removeprefix(f"s3://{BUCKET}/") + "/"
            for entry in server.list_objects_v2(Bucket=BUCKET, Prefix=prefix + name)["Contents"]:
                key = entry["Key"]
                server.download_file(BUCKET, key, f"{local}/{key.removeprefix(prefix)}")
                server.delete_object(Bucket=BUCKET, Key=key)
            self.restored.restore(f"{local}/{name}").assert_consumed()
        self.require_restored()


class Restore(Checkpointing):
    verb = "Restore"

    def prepare(self, root):
        self.saved.save(f"{root}/ckpt")

    def run(self, root):
        return self.restored.restore(tf.train.latest_checkpoint(root))

    def check(self, root, status):
        status.assert_consumed()
        self.require_restored()


class Glob(Workload):
    def __init__(self, pattern, names):
        self.pattern, self.names = pattern, names
        self.name = f"Glob `{pattern}` in {len(names):,} objects"

    def prepare(self, root):
        folder = root.removeprefix(f"s3://{BUCKET}/")
        for name in self.names:
            server.put_object(Bucket=BUCKET, Key=f"{folder}/{name}", Body=b"x")

    def run(self, root):
        return tf.io.gfile.glob(f"{root}/{self.pattern}")

    def check(self, root, found):
        assert sorted(found) == sorted(
            f"{root}/{n}" for n in fnmatch.filter(self.names, self.pattern)
        )


def workloads(scale):
    def scaled(count):
        return max(round(count * scale), 1)

    flat = [f"{split}-{n:05}" for split in ("train", "test") for n in range(scaled(300))]
    nested = [f"day={day:02}/part-{n}" for day in range(scaled(20)) for n in range(10)]
    return [
        ReadShards(8, scaled(24) * MIB),
        ReadShards(scaled(200), 128 * KIB),
        *(kind(scaled(16), 8 * MIB) for kind in (Save, Restore)),
        *(kind(scaled(100), 64 * KIB) for kind in (Save, Restore)),
        Glob("train-*", flat),
        Glob("day=*/part-*", nested),
    ]


def measure(workload, root, repeats):
    seconds = []
    tf.io.gfile.exists(root)  # Starts the SDK.
    for _ in range(repeats):
        start = time.perf_counter()
        result = workload.run(root)
        seconds.append(time.perf_counter() - start)
        workload.check(root, result)
    return statistics.median(seconds)


def main(task, scale, repeats):
    """Prints the version of TensorFlow and the median seconds of each workload, as JSON."""
    if task == "tensorflow-io":
        importlib.import_module("tensorflow_io")
    else:
        importlib.import_module("tffs.tensorflow").register("s3")
    medians = {}
    for number, workload in enumerate(workloads(float(scale))):
        root = f"s3://{BUCKET}/{number}"
        if task == "prepare":
            workload.prepare(root)
        else:
            medians[workload.name] = measure(workload, root, int(repeats))
    print(json.dumps([tf.__version__, medians]), flush=True)
    os._exit(0)  # tensorflow-io aborts in an ordinary exit.


if __name__ == "__main__":
    main(*sys.argv[1:])
