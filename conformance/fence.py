"""Keeps a defective plugin's answers from leading any change outside the suite's folder.

A listing that holds "..", for one, would send the default `delete_recursively` up the tree.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from tffs import table, uris
from tffs.errors import Code, from_status
from tffs.ops import OP_NAMES

ON_TWO_PATHS = frozenset({"rename_file", "copy_file", "rename_tree", "copy_tree"})
ON_MANY_PATHS = frozenset({"paths_exist", "delete_files"})
NEW_WRITER = ("new_writable_file", "new_appendable_file", "new_exclusive_file", "new_atomic_file")
CREATING = frozenset({*NEW_WRITER, "create_dir", "recursively_create_dir"})
CHANGING = (
    CREATING | ON_TWO_PATHS | {"delete_file", "delete_files", "delete_dir", "delete_recursively"}
)


class Fenced:
    """`plugin`, with a check before each of its ops that changes something."""

    def __init__(self, plugin: object, folder: str) -> None:
        self._plugin, self._folder = plugin, folder
        self._own = table.build(plugin, ()).own

    def __getattr__(self, name: str) -> Any:
        if name in OP_NAMES and name not in self._own:
            raise AttributeError(name)
        found = getattr(self._plugin, name)
        return partial(self._change, name, found) if name in CHANGING else found

    def _change(self, name: str, op: Callable[..., object], *args: Any, **options: Any) -> object:
        if name in ON_MANY_PATHS:
            args = (list(args[0]),)
        for uri in args[0] if name in ON_MANY_PATHS else args:
            if not self._is_inside(uri):
                cause = f"the suite stopped {name}, which was about to act outside its folder"
                raise from_status(Code.INTERNAL, cause, uri)
        return op(*args, **options)

    def _is_inside(self, uri: str) -> bool:
        if uri != self._folder and not uris.is_inside(uri, self._folder):
            return False
        if not {"", ".", ".."}.isdisjoint(uri[len(self._folder) :].split("/")[1:]):
            return False
        if "translate_name" not in self._own:
            return True
        return uris.name(self._folder) in self.translate_name(uri)
