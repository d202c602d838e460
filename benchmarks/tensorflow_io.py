"""tffs beside tensorflow-io's S3 plugin, over the model of a cloud link.

Each runs in a process of its own, in the TensorFlow that it works with, with default settings.
Every result is checked.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from support import servers
from support.link import cloud_link

import tffs

WORKLOADS = Path(__file__).with_name("tensorflow_workloads.py")


def compare(peer_python, scale, repeats):
    servers.isolate_environment()
    with servers.minio() as server, cloud_link(server) as link:
        place = {"SERVER": server, "BUCKET": servers.new_s3_bucket(server)}

        def run(python, task, url):
            # Without -P, this file would be found in place of the package of the same name.
            command = [python, "-P", WORKLOADS, task, str(scale), str(repeats)]
            env = os.environ | place | {"AWS_ENDPOINT_URL": url, "S3_ENDPOINT": url}
            return json.loads(subprocess.check_output(command, env=env))

        run(sys.executable, "prepare", server)
        our_version, ours = run(sys.executable, "tffs", link.url)
        their_version, theirs = run(peer_python, "tensorflow-io", link.url)
    ratios = {name: theirs[name] / ours[name] for name in ours}
    print("| Workload | tffs | tensorflow-io | Ratio |\n|---|--:|--:|--:|")
    for name, ratio in ratios.items():
        print(f"| {name} | {ours[name]:.3f} s | {theirs[name]:.3f} s | {ratio:.1f}x |")
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios.values()):.1f}x |")
    print(
        f"\nMedians of {repeats} runs. tffs {tffs.__version__} in TensorFlow {our_version},"
        f" tensorflow-io in TensorFlow {their_version}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.tensorflow_io", description=__doc__)
    parser.add_argument("peer_python", help="one with TensorFlow 2.16, tensorflow-io and boto3")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of data")
    parser.add_argument("--repeats", type=int, default=3)
    compare(**vars(parser.parse_args()))
