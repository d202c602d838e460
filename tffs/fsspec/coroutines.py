"""The coroutines that zarr and others await on a filesystem whose `async_impl` is true."""

from collections.abc import Awaitable, Callable
from typing import Any

from tffs import parallel, scheduling

_ON_ONE_FILE = ("info", "exists", "isdir", "isfile", "size", "cat_file", "pipe_file", "rm_file")
_PLAIN_OPTIONS = {"start", "end"}
"""Another, such as a codec, may run other people's code, which must not be tied to a core."""


def _in_thread(method: str) -> Callable[..., Awaitable[Any]]:
    """Run a method on tffs's pool: asyncio's own has too few threads to hide a network's delay."""

    async def call(self: object, *args: Any, **kwargs: Any) -> Any:
        import asyncio  # Whoever awaits has imported it already.

        loop = asyncio.get_running_loop()
        future = loop.create_future()
        is_plain = method in _ON_ONE_FILE and kwargs.keys() <= _PLAIN_OPTIONS
        core = scheduling.current_core() if is_plain else None

        def settle(setter: Callable[[Any], None], outcome: object) -> None:
            if not future.cancelled():
                setter(outcome)

        def run() -> None:
            try:
                if not future.cancelled():
                    with scheduling.offering(core):
                        result = getattr(self, method)(*args, **kwargs)
                    loop.call_soon_threadsafe(settle, future.set_result, result)
            except BaseException as error:
                loop.call_soon_threadsafe(settle, future.set_exception, error)

        parallel.Task(run)
        return await future

    return call


class Coroutines:
    """`await fs._cat_file(...)` is `fs.cat_file(...)`, and so on."""


for _method in (
    *_ON_ONE_FILE,
    *("sizes", "ls", "find", "glob", "du", "cat", "cat_ranges", "pipe", "touch"),
    *("copy", "cp_file", "mv", "get", "get_file", "put", "put_file"),
    *("mkdir", "makedirs", "rm", "rmdir"),
):
    setattr(Coroutines, f"_{_method}", _in_thread(_method))
