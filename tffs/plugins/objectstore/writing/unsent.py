"""Bytes that wait for a request."""

from collections import deque

_WORTH_A_CHUNK = 64 * 1024


class Unsent:
    """A queue of bytes, in which large immutable ones are not copied."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: deque[memoryview] = deque()
        self._tail = bytearray()

    def add(self, data: memoryview) -> None:
        self.size += len(data)
        if len(data) < _WORTH_A_CHUNK:
            self._tail += data
        else:
            self._seal()
            self._chunks.append(data if type(data.obj) is bytes else memoryview(bytes(data)))

    def take(self, size: int) -> list[memoryview]:
        self._seal()
        self.size -= size
        taken = []
        while size:
            chunk = self._chunks.popleft()
            if len(chunk) > size:
                self._chunks.appendleft(chunk[size:])
            taken.append(chunk[:size])
            size -= len(taken[-1])
        return taken

    def _seal(self) -> None:
        if self._tail:
            self._chunks.append(memoryview(self._tail))
            self._tail = bytearray()
