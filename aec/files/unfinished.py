"""WAV files whose recorder died before it wrote their length, so that the header claims too little or nothing."""

import io
import struct
from pathlib import Path

_CHUNK_HEADER_BYTES = 8
_SLACK_BYTES = 1024  # this little after the samples is padding or an old-style tag, and not worth saving
_TAGS = (b"ID3", b"APET")  # tagging programs append these without a chunk around them
_RF64_DATA_SIZE_AT = 28


class WavFile(io.FileIO):
    """A file to read, which shows an unfinished WAV header as one whose samples run to the end of the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._patches = self._header_patches()
        self.seek(0)

    @property
    def unfinished(self) -> bool:
        return bool(self._patches)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        start = self.tell()
        count = super().readinto(buffer) or 0
        for position, byte in self._patches.items():
            if start <= position < start + count:
                buffer[position - start : position - start + 1] = bytes([byte])
        return count

    def _header_patches(self) -> dict[int, int]:
        head = self.read(_RF64_DATA_SIZE_AT + 8)
        if head[:4] not in (b"RIFF", b"RIFX", b"RF64") or head[8:12] != b"WAVE":
            return {}
        order = ">" if head[:4] == b"RIFX" else "<"
        file_bytes = self.seek(0, io.SEEK_END)
        start = 12
        while True:
            name, size = self._chunk_at(start, order)
            start += _CHUNK_HEADER_BYTES
            if name == b"data":
                break
            if not _is_chunk_name(name):
                return {}
            start += size + size % 2
        if head[:4] == b"RF64":
            size = int.from_bytes(head[_RF64_DATA_SIZE_AT:], "little")
        rest = file_bytes - start - size
        if size and self._chunk_at(0, order)[1] + _CHUNK_HEADER_BYTES == file_bytes:
            return {}
        if rest <= (_SLACK_BYTES if size else 0) or self._metadata_at(start + size, order, rest):
            return {}
        if head[:4] == b"RF64":
            return dict(enumerate(struct.pack("<Q", file_bytes - start), _RF64_DATA_SIZE_AT))
        # These two sizes are how libsndfile marks its own unfinished files, which it reads to their end.
        return dict(enumerate(struct.pack(f"{order}I", 8), 4)) | dict(enumerate(bytes(4), start - 4))

    def _metadata_at(self, position: int, order: str, rest: int) -> bool:
        """Whether a chunk or a tag follows the samples, with or without the byte that pads an odd size."""
        chunks = (self._chunk_at(position + pad, order) for pad in range(position % 2 + 1))
        return any(name.startswith(_TAGS) or (_is_chunk_name(name) and size <= rest) for name, size in chunks)

    def _chunk_at(self, position: int, order: str) -> tuple[bytes, int]:
        self.seek(position)
        return struct.unpack(f"{order}4sI", self.read(_CHUNK_HEADER_BYTES).ljust(_CHUNK_HEADER_BYTES, b"\0"))


def _is_chunk_name(name: bytes) -> bool:
    return name.isascii() and name.decode().isprintable()
