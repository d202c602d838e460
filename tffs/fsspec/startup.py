"""Leads fsspec and xarray to the tffs URLs that they would miss, and changes nothing else.

fsspec knows only a fixed list of protocols, and resolves a chain from its inner end, so it would
refuse `tffs::myfs://` before any code of ours ran. xarray would take `tffs+s3://` for a folder on
the local disk, and write there. The wheel therefore carries a copy of this file that a .pth file
runs at start-up: it must import nothing slow, and nothing of tffs.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def install() -> None:
    """Extend each library now if it is imported, and otherwise whenever it is."""
    if any(hasattr(finder, "watches_for_tffs") for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Watcher())
    for name in _EXTENSIONS.keys() & sys.modules.keys():
        _extend(name)


def _extend(name: str) -> None:
    try:
        _EXTENSIONS[name](__import__(name))  # Waits for a thread that is still importing it.
    except AttributeError, ImportError, KeyError:
        return  # A version that is built otherwise must still import.


class _Watcher:
    watches_for_tffs = True
    _is_asking = False  # Another hook may ask us in its turn. The import lock guards this.

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _EXTENSIONS or self._is_asking:
            return None
        self._is_asking = True
        try:
            finders = (f for f in sys.meta_path if hasattr(f, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._is_asking = False
        if spec and spec.loader and type(getattr(spec.loader, "__dict__", None)) is dict:
            execute = spec.loader.exec_module

            def execute_and_extend(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # A loader may serve many modules.
                    _extend(name)

            vars(spec.loader)["exec_module"] = execute_and_extend
        return spec


def _extend_fsspec(fsspec: Any) -> None:
    from functools import wraps

    registry: Any = sys.modules["fsspec.registry"]
    core: Any = sys.modules["fsspec.core"]
    find_class, un_chain = registry.get_filesystem_class, core._un_chain

    @wraps(find_class)
    def get_filesystem_class(protocol: str | None) -> Any:
        if protocol and protocol[:5] == "tffs+" and protocol not in registry.known_implementations:
            from tffs.fsspec import offer

            offer(protocol)
        return find_class(protocol)

    @wraps(un_chain)
    def _un_chain(path: str, *args: Any, **kwargs: Any) -> Any:
        arguments = _join_link(path, *args) if "tffs::" in path else (path, *args)
        return un_chain(*arguments, **kwargs)

    for module in fsspec, registry, core:
        module.get_filesystem_class = get_filesystem_class
    core._un_chain = _un_chain


def _join_link(path: str, kwargs: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Turn the last link, `tffs::s3://...`, into `tffs+s3://...`, along with its options."""
    outer, found, inner = f"::{path}".partition("::tffs::")
    if not found:
        return path, kwargs
    scheme, rest = inner.split("://", 1) if "://" in inner else ("file", inner)
    protocol = f"tffs+{scheme.lower()}"
    others = {name: value for name, value in kwargs.items() if name not in ("tffs", scheme)}
    options = {**kwargs.get("tffs", {}), **kwargs.get(scheme, {})}
    return f"{outer}::{protocol}://{rest}"[2:], {protocol: options, **others}


def _extend_xarray(xarray: Any) -> None:
    original = xarray.core.utils.is_remote_uri

    def is_remote_uri(path: str) -> bool:
        return bool(original(path) or (path.startswith("tffs+") and "://" in path))

    for name, module in list(sys.modules.items()):
        if name.startswith("xarray.") and vars(module).get("is_remote_uri") is original:
            vars(module)["is_remote_uri"] = is_remote_uri


_EXTENSIONS = {"fsspec": _extend_fsspec, "xarray": _extend_xarray}

if __name__ == "_tffs_startup":
    install()
