"""A fresh bucket, seen through tffs and a relay, and directly through the service's own SDK."""

import contextlib
import functools
import random

import tffs
from support import servers
from support.relay import Relay
from tffs.plugins.objectstore import background
from tffs.plugins.objectstore.lookup import Lookup
from tffs.plugins.objectstore.reading.opening import Opener
from tffs.plugins.objectstore.reading.whole import WholeReads

MIB = 1 << 20


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def fetched(requests):
    spans = [r.headers["range"].removeprefix("bytes=").split("-") for r in requests]
    return sum(int(end) - int(start) + 1 for start, end in spans)


def settle():
    """Wait for all that is being fetched ahead."""
    while unfinished := [task for task in background._tasks if not task.done]:
        unfinished[0].wait()


class Store:
    def __init__(self, scheme, bucket, endpoint, relay, **options):
        self.scheme, self.bucket, self.endpoint, self.relay = scheme, bucket, endpoint, relay
        self.root = f"{scheme}://{bucket}"
        self.options = {"endpoint_url": relay.url, **options}
        self.watching = relay.watching
        self.fs = self.connect()  # Now, before a test changes the environment that it reads.
        plugin = self.fs.table.plugin  # Tests share it, and must not inherit its guesses.
        plugin._whole_reads = WholeReads(plugin.client)
        plugin._opener = Opener(plugin.client)
        plugin._lookup = Lookup(plugin.client)

    def connect(self, **options):
        return tffs.filesystem(self.scheme, **self.options | options)

    def __truediv__(self, name):
        return f"{self.root}/{name}"

    def contents(self, prefix=""):
        return {name: self.get(name) for name in self.keys(prefix)}


class S3Store(Store):
    @property
    def sdk(self):
        return servers.s3_client(self.endpoint)

    def put(self, name, data, **arguments):
        self.sdk.put_object(Bucket=self.bucket, Key=name, Body=data, **arguments)

    def get(self, name):
        return self.sdk.get_object(Bucket=self.bucket, Key=name)["Body"].read()

    def keys(self, prefix=""):
        pages = self.sdk.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=prefix
        )
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def attributes(self, name):
        head = self.sdk.head_object(Bucket=self.bucket, Key=name)
        return head["ContentType"], {n.lower(): value for n, value in head["Metadata"].items()}

    def leftovers(self):
        uploads = self.sdk.list_multipart_uploads(Bucket=self.bucket).get("Uploads", [])
        return [(upload["Key"], upload["UploadId"]) for upload in uploads]

    def remove_leftovers(self):
        for key, upload in self.leftovers():
            self.sdk.abort_multipart_upload(Bucket=self.bucket, Key=key, UploadId=upload)


class GcsStore(Store):
    @property
    def sdk(self):
        return _gcs_sdk(self.endpoint).bucket(self.bucket)

    def put(self, name, data, ContentEncoding=None):
        blob = self.sdk.blob(name)
        blob.content_encoding = ContentEncoding
        blob.upload_from_string(data)

    def get(self, name):
        return self.sdk.blob(name).download_as_bytes(raw_download=True, checksum=None)

    def keys(self, prefix=""):
        return [blob.name for blob in self.sdk.list_blobs(prefix=prefix)]

    def attributes(self, name):
        blob = self.sdk.get_blob(name)
        return blob.content_type, blob.metadata or {}

    def leftovers(self):
        return [name for name in self.keys() if name.endswith(".tffs-part")]

    def remove_leftovers(self):
        self.sdk.delete_blobs(self.leftovers())


@functools.cache
def _gcs_sdk(endpoint):
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import storage

    return storage.Client("test", AnonymousCredentials(), client_options={"api_endpoint": endpoint})


@functools.cache
def _relay(endpoint):
    """One for each server, so that tests share a filesystem and need not each build a client."""
    return Relay(endpoint).__enter__()


@contextlib.contextmanager
def s3_store(endpoint):
    store = S3Store("s3", servers.new_s3_bucket(endpoint), endpoint, _relay(endpoint))
    yield store
    _tidy(store)


@contextlib.contextmanager
def gcs_store(endpoint):
    bucket = servers.new_gcs_bucket(endpoint)
    store = GcsStore("gs", bucket, endpoint, _relay(endpoint), token="anon")
    yield store
    _tidy(store)


def _tidy(store):
    background._stop_all()  # Or the next test would count what this one had asked for ahead.
    if store.fs.exists(store.root):
        store.remove_leftovers()
        store.fs.rmtree(store.root)  # The servers keep everything in memory.
