"""Headers that claim too little or nothing, because the recorder died or wrote to a pipe; and those that claim more."""

import struct
from dataclasses import dataclass
from typing import BinaryIO

from aec.files.decode.splice import Splice, bytes_at, patched, size_of

_SLACK_BYTES = 1024  # this little after the samples is padding or an old-style tag, and not worth saving
_NOT_SOUND = (b"ID3", b"APET", b"caff")  # tags without a chunk around them, and the header that sox repeats in a pipe
_RF64_DATA_SIZE_AT, _W64_SIZE_AT = 28, 16
_PIPE_MARKS, _MARK_SPREAD = (2**31, 2**32), 2**24 + 2**10  # sox, arecord and ffmpeg claim about so much in a pipe
_AU_ORDERS = {b".snd": ">", b"dns.": "<"}


@dataclass(frozen=True)
class _Layout:
    header: struct.Struct  # of a chunk: its name and size
    first_chunk_at: int = 12
    data_name: bytes = b"data"
    empty_size: int = 0  # of a data chunk without samples
    alignment: int = 2

    def chunk_at(self, file: BinaryIO, position: int) -> tuple[bytes, int]:
        return self.header.unpack(bytes_at(file, position, self.header.size).ljust(self.header.size, b"\0"))


_LAYOUTS = {
    b"RIFF": _Layout(struct.Struct("<4sI")),
    b"RF64": _Layout(struct.Struct("<4sI")),
    b"RIFX": _Layout(struct.Struct(">4sI")),
    b"FORM": _Layout(struct.Struct(">4sI"), data_name=b"SSND", empty_size=8),
    b"caff": _Layout(struct.Struct(">4sQ"), first_chunk_at=8, empty_size=4, alignment=1),
}


def finished(file: BinaryIO) -> Splice | None:
    """An unfinished WAV, AIFF, CAF or AU file as one whose samples run to its end; None for any other file."""
    if (claim := _claim(file)) is None:
        return None
    magic, (start, size) = bytes_at(file, 0, 4), claim
    held = size_of(file) - start
    if magic in _AU_ORDERS:
        return patched(file, {8: b"\xff" * 4}) if held - size > (_SLACK_BYTES if size else 0) else None  # "unknown"
    if (layout := _LAYOUTS.get(magic)) is None:
        return None
    data_at = start - layout.header.size
    if magic == b"caff" and (size > held or _sound_follows(file, layout, start, size)):
        return patched(file, {data_at: layout.header.pack(layout.data_name, held)})
    if not _sound_follows(file, layout, start, size):
        return None
    if magic == b"RF64":
        return patched(file, {_RF64_DATA_SIZE_AT: struct.pack("<Q", held)})
    # libsndfile takes these two sizes for the mark of an unfinished file, which it reads to its end, even past 4 GiB.
    return patched(file, {0: layout.header.pack(magic, 8), data_at: layout.header.pack(layout.data_name, 0)})


def missing_share(file: BinaryIO) -> float:
    """The samples that the header claims and the file lacks, over those that it holds."""
    start, size = _claim(file) or (0, 0)
    unknown = any(abs(size - mark) <= _MARK_SPREAD for mark in _PIPE_MARKS) or size >= 2**62
    return 0.0 if unknown else max(0.0, size / max(1, size_of(file) - start) - 1)


def _claim(file: BinaryIO) -> tuple[int, int] | None:
    """Where the samples start, and how many bytes of them the header claims."""
    magic = bytes_at(file, 0, 4)
    if magic in _AU_ORDERS:
        start, size = struct.unpack(f"{_AU_ORDERS[magic]}2I", bytes_at(file, 4, 8).ljust(8, b"\0"))
        return start, size
    if magic == b"riff":  # W64, whose header is short enough to count as samples
        return 0, int.from_bytes(bytes_at(file, _W64_SIZE_AT, 8), "little")
    if (layout := _LAYOUTS.get(magic)) is None or (data_at := _find_data(file, layout)) is None:
        return None
    size = layout.chunk_at(file, data_at)[1]
    if magic == b"RF64":
        size = int.from_bytes(bytes_at(file, _RF64_DATA_SIZE_AT, 8), "little")
    return data_at + layout.header.size, size


def _find_data(file: BinaryIO, layout: _Layout) -> int | None:
    position = layout.first_chunk_at
    while True:
        name, size = layout.chunk_at(file, position)
        if name == layout.data_name:
            return position
        if not _is_chunk_name(name):
            return None
        position += layout.header.size + size + size % layout.alignment


def _sound_follows(file: BinaryIO, layout: _Layout, start: int, size: int) -> bool:
    """Whether samples, and not a chunk or a tag, come after the `size` bytes that the data chunk claims."""
    end, empty = start + max(size, layout.empty_size), size <= layout.empty_size
    rest = size_of(file) - end
    outer_size_agrees = layout.chunk_at(file, 0)[1] + layout.header.size == size_of(file)
    if rest <= 0 or (not empty and (outer_size_agrees or rest <= _SLACK_BYTES)):
        return False
    chunks = (layout.chunk_at(file, end + pad) for pad in range(end % 2 + 1))  # an odd size may or may not be padded
    return not any(name.startswith(_NOT_SOUND) or (_is_chunk_name(name) and size <= rest) for name, size in chunks)


def _is_chunk_name(name: bytes) -> bool:
    return name.isascii() and name.decode().isprintable()
