"""universal_pathlib's classes for `tffs+<scheme>`. Only its entry points import this."""

from typing import Any

import fsspec
from upath import UPath
from upath._flavour import WrappedFileSystemFlavour
from upath.implementations.cloud import CloudPath


class TffsPath(UPath):
    """A path from the top of a disk or tree."""

    __slots__ = ()

    @classmethod
    def _transform_init_args(cls, args: Any, protocol: str, storage_options: Any) -> Any:
        fsspec.get_filesystem_class(protocol)  # UPath parses with the class only once it is loaded.
        if args and isinstance(args[0], UPath):
            storage_options = {**args[0].storage_options, **storage_options}
        # UPath would cut the protocol of each argument at its plus sign, and find that they differ.
        prefix = f"{protocol}://"
        args = tuple(
            str(arg).removeprefix(prefix) if isinstance(arg, str | UPath) else arg for arg in args
        )
        return super()._transform_init_args(args, protocol, storage_options)


class BucketPath(TffsPath, CloudPath):
    """A path whose anchor is a bucket."""

    __slots__ = ()

    @classmethod
    def _transform_init_args(cls, args: Any, protocol: str, storage_options: Any) -> Any:
        WrappedFileSystemFlavour.protocol_config["netloc_is_anchor"].add(protocol)
        return super()._transform_init_args(args, protocol, storage_options)
