"""MP3 and Ogg files that hold more than libsndfile expects, and that it would cut short without a word."""

import re
import struct
from typing import BinaryIO

from aec.files.splice import Splice, bytes_at, patched, size_of

_MP3_RATES = (11_025, 12_000, 8_000, 0, 0, 0, 22_050, 24_000, 16_000, 44_100, 48_000, 32_000)  # three to a version
_SEARCHED_BYTES = 65_536  # for the first frame, as far as the decoder looks
_MANY_FRAMES = struct.pack(">I", 2**30)
_LAME_TAG = b"LAME".ljust(21, b"\0") + (576 << 12).to_bytes(3)  # the usual encoder delay, which the decoder removes
_XING = re.compile(rb".{6}\0{7,32}(?:Xing|Info)\0{3}[\3\7\13\17](?P<sizes>.{8})", re.DOTALL)
_ANOTHER_MP3 = re.compile(rb"(TAG.{125})?(ID3|\xff[\xe0-\xff])", re.DOTALL)
_OGG_PAGE = struct.Struct("4sxB20xB")  # its mark, its flags, and how many segment sizes follow
_OGG_FIRST_PAGE = 2


def unbounded_mp3(file: BinaryIO, *, rate: int, channels: int) -> Splice | None:
    """An MP3 under a Xing header that claims more frames than any file has; None if its own header is right.

    libsndfile stops at the length in that header. A pipe gets none, and then the first frame's bit rate is taken
    for the whole file's. A killed encoder leaves it blank, and files joined end to end keep the first one's.
    """
    version, rate_index = divmod(_MP3_RATES.index(rate), 3)
    start = 0
    while (tag := bytes_at(file, start, 10)).startswith(b"ID3"):
        start += 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
    head, layer = bytes_at(file, start, _SEARCHED_BYTES), 0xE3 | version << 3
    syncs = re.finditer(rb"\xff(?=(..))", head, re.DOTALL)
    first = next((at.start() for at in syncs if (at[1][0] | 1, at[1][1] >> 2 & 3) == (layer, rate_index)), None)
    if first is None:
        return None
    if xing := _XING.match(head, first):
        stated = int.from_bytes(xing["sizes"][4:])
        if not _ANOTHER_MP3.match(bytes_at(file, start + first + stated, 131)):  # a blank size points at this one
            return None
        return patched(file, {start + xing.start("sizes"): _MANY_FRAMES + struct.pack(">I", size_of(file) % 2**32)})
    mono = channels == 1
    side_bytes, frame_bytes = (
        (17 if mono else 32, 144 * 128_000 // rate) if version == 3 else (9 if mono else 17, 72 * 80_000 // rate)
    )
    header = bytes([0xFF, layer, 9 << 4 | rate_index << 2, 0xC0 * mono])  # bit rate 9 is 128 or 80 kbit/s
    frame = header + bytes(side_bytes) + b"Xing\0\0\0\1" + _MANY_FRAMES + _LAME_TAG
    return Splice(frame.ljust(frame_bytes, b"\0"), file, start + first)


def is_chained_ogg(file: BinaryIO) -> bool:
    """Whether a stream begins after the first one's sound, as in a radio capture or in files joined end to end."""
    position, sounding = 0, False
    while len(header := bytes_at(file, position, _OGG_PAGE.size)) == _OGG_PAGE.size:
        mark, flags, segments = _OGG_PAGE.unpack(header)
        if mark != b"OggS":
            break
        if sounding and flags & _OGG_FIRST_PAGE:
            return True
        sounding = not flags & _OGG_FIRST_PAGE
        position += _OGG_PAGE.size + segments + sum(file.read(segments))
    return False
