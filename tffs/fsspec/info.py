"""A `Stat` as fsspec's dictionary, with the fields that s3fs and gcsfs give."""

from datetime import datetime
from typing import Any

from tffs.ops import Stat

type Info = dict[str, Any]


def describe(name: str, stat: Stat) -> Info:
    size, mtime_ns, is_dir, is_link, version, extra = stat
    info: Info = {**extra} if extra else {}
    info["name"] = name
    info["size"] = size
    info["type"] = "directory" if is_dir else "file" if size or not stat.is_special else "other"
    info["mtime"] = mtime_ns / 1e9
    info["islink"] = is_link
    if version is not None:
        _add_fields_of_objects(info, version)
    return info


def _add_fields_of_objects(info: Info, version: str) -> None:
    info.setdefault("etag", version)
    if "ETag" in info:
        info.update(Key=info["name"], Size=info["size"])
        info.setdefault("StorageClass", "STANDARD")
        info.setdefault("VersionId", None)
    elif "timeCreated" in info and "updated" in info:
        info["ctime"] = datetime.fromisoformat(info["timeCreated"])
        info["mtime"] = datetime.fromisoformat(info["updated"])
