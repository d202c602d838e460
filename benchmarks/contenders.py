"""Each library with its default settings, through fsspec and through its own API.

An own API is dressed in the few fsspec calls that the workloads make. Where it has no bulk call,
it gets what its users would write: 64 threads, or 64 coroutines.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import fsspec
from support.servers import KEY, SECRET

import tffs

AT_ONCE = 64
BUCKET = "bench"


class Threaded:
    def __init__(self):
        self._map = ThreadPoolExecutor(AT_ONCE).map

    def cat(self, paths):
        return dict(zip(paths, self._map(self.cat_file, paths), strict=True))

    def pipe(self, files):
        list(self._map(self.pipe_file, files, files.values()))

    def invalidate_cache(self):
        """There is none."""


class TffsApi(Threaded):
    def __init__(self, url):
        super().__init__()
        self._fs = fs = tffs.filesystem("s3", endpoint_url=url)
        self.cat_file, self.pipe_file, self.open = fs.read_bytes, fs.write_bytes, fs.open
        self.pipe = fs.write_many

    def cat(self, paths):
        return dict(zip(paths, self._fs.read_many(paths), strict=True))

    def cat_ranges(self, paths, starts, ends):
        return self._fs.read_ranges(paths[0], list(zip(starts, ends, strict=True)))

    def find(self, path):
        return [f"{path}/{e.name}" for e in self._fs.scandir(path, recursive=True) if not e.is_dir]

    def rm(self, path, recursive):
        self._fs.rmtree(path)


class ObstoreApi(Threaded):
    def __init__(self, url):
        import obstore

        self._obstore = obstore
        self._store = obstore.store.S3Store(BUCKET, **_obstore_options(url))

    def cat_file(self, path):
        return self._store.get(_key(path)).bytes()

    def pipe_file(self, path, data):
        self._store.put(_key(path), data)

    def open(self, path, mode):
        if mode == "rb":
            return _Closing(self._obstore.open_reader(self._store, _key(path)))
        return self._obstore.open_writer(self._store, _key(path))

    def cat(self, paths):
        async def get(path):
            return await (await self._store.get_async(_key(path))).bytes_async()

        return dict(zip(paths, _gather(get, paths), strict=True))

    def pipe(self, files):
        _gather(lambda path: self._store.put_async(_key(path), files[path]), files)

    def cat_ranges(self, paths, starts, ends):
        return self._store.get_ranges(_key(paths[0]), starts=starts, ends=ends)

    def find(self, path):
        return [
            f"{BUCKET}/{item['path']}" for page in self._store.list(_key(path)) for item in page
        ]

    def rm(self, path, recursive):
        self._store.delete([_key(name) for name in self.find(path)])


class _Closing:
    def __init__(self, reader):
        self._reader = reader

    def __enter__(self):
        return self._reader

    def __exit__(self, *exception):
        self._reader.close()


def _key(path):
    return path.partition("/")[2]


def _gather(function, items):
    async def run():
        slots = asyncio.Semaphore(AT_ONCE)

        async def one(item):
            async with slots:
                return await function(item)

        return await asyncio.gather(*map(one, items))

    return asyncio.run(run())


class ArrowApi(Threaded):
    def __init__(self, url):
        super().__init__()
        self._fs = _arrow(url)

    def cat_file(self, path):
        with self._fs.open_input_file(path) as file:
            return file.read()

    def pipe_file(self, path, data):
        with self._fs.open_output_stream(path) as file:
            file.write(data)

    def open(self, path, mode):
        return (self._fs.open_input_file if mode == "rb" else self._fs.open_output_stream)(path)

    def cat_ranges(self, paths, starts, ends):
        with self._fs.open_input_file(paths[0]) as file:
            return list(
                self._map(lambda start, end: file.read_at(end - start, start), starts, ends)
            )

    def find(self, path):
        from pyarrow.fs import FileSelector

        return [
            i.path for i in self._fs.get_file_info(FileSelector(path, recursive=True)) if i.is_file
        ]

    def rm(self, path, recursive):
        self._fs.delete_dir_contents(path)


def _arrow(url):
    from pyarrow.fs import S3FileSystem

    return S3FileSystem(
        access_key=KEY, secret_key=SECRET, endpoint_override=url, region="us-east-1"
    )


def _obstore_options(url):
    config = {"endpoint": url, "access_key_id": KEY, "secret_access_key": SECRET}
    return {"config": config, "client_options": {"allow_http": True}}


def _obstore_fsspec(url):
    from obstore.fsspec import FsspecStore

    return FsspecStore("s3", **_obstore_options(url))


def _arrow_fsspec(url):
    from fsspec.implementations.arrow import ArrowFSWrapper

    return ArrowFSWrapper(_arrow(url))


CONTENDERS = {
    "s3": {
        "tffs": lambda url: fsspec.filesystem("tffs+s3", endpoint_url=url),
        "s3fs": lambda url: fsspec.filesystem("s3", endpoint_url=url),
        "obstore": _obstore_fsspec,
        "pyarrow": _arrow_fsspec,
        "tffs API": TffsApi,
        "obstore API": ObstoreApi,
        "pyarrow API": ArrowApi,
    },
    "gcs": {
        "tffs": lambda url: fsspec.filesystem("tffs+gs", endpoint_url=url, token="anon"),
        "gcsfs": lambda url: fsspec.filesystem("gs", endpoint_url=url, token="anon"),
    },
}
