"""A file seen with a mended header. The file itself is never changed."""

import io
from typing import BinaryIO


class Splice(io.RawIOBase):
    """Reads as `head`, followed by `file` from byte `rest_at` on."""

    def __init__(self, head: bytes, file: BinaryIO, rest_at: int) -> None:
        self._head, self._file, self._shift = head, file, rest_at - len(head)
        self._size, self._position = size_of(file) - self._shift, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._head[self._position : self._position + len(buffer)]
        data += bytes_at(self._file, self._position + len(data) + self._shift, len(buffer) - len(data))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def patched(file: BinaryIO, fields: dict[int, bytes]) -> Splice:
    """`file` with other bytes at some positions near its start."""
    head = bytearray(bytes_at(file, 0, max(fields)))
    for position, field in sorted(fields.items()):
        head[position : position + len(field)] = field
    return Splice(bytes(head), file, len(head))


def bytes_at(file: BinaryIO, position: int, count: int) -> bytes:
    """Fewer than `count` where the file ends, or where a damaged header points outside it."""
    if not 0 <= position < size_of(file):
        return b""
    file.seek(position)
    return file.read(count)


def size_of(file: BinaryIO) -> int:
    return file.seek(0, io.SEEK_END)
