"""Sound to and from PulseAudio or PipeWire, through libpulse. One thread does it all, and no call but `wait` blocks.

PortAudio reaches these servers only through ALSA's plugin, which buffers three times as much, cannot name a device
and hangs with the server.
"""

import ctypes
import math
import time
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_long, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from functools import cache
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from aec.errors import RunError
from aec.live.devices.device import Samples

QUEUE_S = 1.0  # the most that the server keeps for a stream

_FLOAT32LE, _SAMPLE_BYTES = 5, 4
_NO_AUTOSPAWN = 1
_CONTEXT_READY, _STREAM_OPENING, _STREAM_READY, _OPERATION_DONE = 4, 1, 2, 1  # a later state than ready is a failure
_FLAGS = 0x200 | 0x2000  # DONT_MOVE and ADJUST_LATENCY
_ANY = 0xFFFFFFFF

_Notify = ctypes.CFUNCTYPE(None)  # a callback that ignores its arguments


class _Format(ctypes.Structure):
    _fields_ = (("format", c_int), ("rate", c_uint32), ("channels", c_uint8))


class _Buffer(ctypes.Structure):
    _fields_ = tuple((name, c_uint32) for name in ("maxlength", "tlength", "prebuf", "minreq", "fragsize"))


class _Timing(ctypes.Structure):
    """The start of `pa_timing_info`."""

    _fields_ = (
        ("timestamp", c_long * 2),
        ("synchronized_clocks", c_int),
        ("delays_usec", c_uint64 * 3),
        ("playing", c_int),
        ("write_index_corrupt", c_int),
        ("write_index", c_int64),
        ("read_index_corrupt", c_int),
        ("read_index", c_int64),
    )


_P = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "mainloop_new": (_P,),
    "mainloop_get_api": (_P, _P),
    "mainloop_prepare": (c_int, _P, c_int),
    "mainloop_poll": (c_int, _P),
    "mainloop_dispatch": (c_int, _P),
    "mainloop_iterate": (c_int, _P, c_int, _P),
    "mainloop_free": (None, _P),
    "context_new": (_P, _P, c_char_p),
    "context_connect": (c_int, _P, c_char_p, c_int, _P),
    "context_set_state_callback": (None, _P, _P, _P),
    "context_get_state": (c_int, _P),
    "context_disconnect": (None, _P),
    "context_unref": (None, _P),
    "proplist_new": (_P,),
    "proplist_sets": (c_int, _P, c_char_p, c_char_p),
    "proplist_free": (None, _P),
    "operation_get_state": (c_int, _P),
    "operation_unref": (None, _P),
    "stream_new_with_proplist": (_P, _P, c_char_p, _P, _P, _P),
    "stream_connect_record": (c_int, _P, c_char_p, _P, c_int),
    "stream_connect_playback": (c_int, _P, c_char_p, _P, c_int, _P, _P),
    "stream_get_state": (c_int, _P),
    "stream_peek": (c_int, _P, _P, _P),
    "stream_drop": (c_int, _P),
    "stream_write": (c_int, _P, c_char_p, c_size_t, _P, c_int64, c_int),
    "stream_set_read_callback": (None, _P, _P, _P),
    "stream_set_underflow_callback": (None, _P, _P, _P),
    "stream_update_timing_info": (_P, _P, _P, _P),
    "stream_get_timing_info": (POINTER(_Timing), _P),
    "stream_unref": (None, _P),
}


@cache
def library() -> SimpleNamespace:
    """Only the call that sleeps lets go of the GIL, since getting it back can take a millisecond each time."""
    try:
        holding, releasing = ctypes.PyDLL("libpulse.so.0"), ctypes.CDLL("libpulse.so.0")
    except OSError:
        raise RunError(
            "the sound server's library is missing: install libpulse0 (Debian, Ubuntu) or libpulse"
        ) from None
    functions = {}
    for name, (result, *arguments) in _SIGNATURES.items():
        function = functions[name] = getattr(releasing if name == "mainloop_poll" else holding, f"pa_{name}")
        function.restype, function.argtypes = result, arguments
    return SimpleNamespace(**functions)


class Loop:
    """Serves any number of streams, which are closed before it."""

    def __init__(self) -> None:
        self._pa = library()
        self._loop = self._pa.mainloop_new()
        self.api = self._pa.mainloop_get_api(self._loop)
        self.news = False

    def wait(self, timeout_s: float) -> None:
        """Send what is waiting, and sleep until sound has come or a connection has changed its state."""
        pa, loop, deadline = self._pa, self._loop, time.monotonic() + timeout_s
        self.news = False
        while not self.news and (left_s := deadline - time.monotonic()) > 0:
            pa.mainloop_prepare(loop, math.ceil(1e6 * left_s))
            pa.mainloop_poll(loop)
            pa.mainloop_dispatch(loop)
            while pa.mainloop_iterate(loop, 0, None) > 0:  # a message takes several turns, and a backlog many
                pass

    def close(self) -> None:
        self._pa.mainloop_free(self._loop)


class _ServerStream:
    """It stays on its device, and fails when that goes away.

    Each has a connection of its own: PipeWire passes over a recorder while another's sound waits to be sent.
    """

    def __init__(self, loop: Loop, device: str, rate: int, channels: int, properties: Mapping[str, str]) -> None:
        self._pa = pa = library()
        self._device, self._format = device.encode(), _Format(_FLOAT32LE, rate, channels)
        self._frame_bytes = _SAMPLE_BYTES * channels
        self._queue_bytes = round(QUEUE_S * rate) * self._frame_bytes
        self._properties = pa.proplist_new()
        for key, value in properties.items():
            pa.proplist_sets(self._properties, key.encode(), value.encode())
        self._context = pa.context_new(loop.api, properties["application.name"].encode())
        self._on_news = _Notify(lambda: setattr(loop, "news", True))
        pa.context_set_state_callback(self._context, self._on_news, None)
        pa.context_connect(self._context, None, _NO_AUTOSPAWN, None)
        self._stream: int | None = None

    def state(self) -> Literal["opening", "ready", "failed"]:
        """Asking is also what takes the opening on by a step."""
        pa = self._pa
        if not self._stream:
            if (state := pa.context_get_state(self._context)) != _CONTEXT_READY:
                return "opening" if state < _CONTEXT_READY else "failed"
            layout = byref(self._format)
            self._stream = pa.stream_new_with_proplist(self._context, self._device, layout, None, self._properties)
            self._connect()
        state = pa.stream_get_state(self._stream)
        return "ready" if state == _STREAM_READY else "opening" if state == _STREAM_OPENING else "failed"

    def close(self) -> None:
        self._pa.context_disconnect(self._context)
        if self._stream:
            self._pa.stream_unref(self._stream)
        self._pa.context_unref(self._context)
        self._pa.proplist_free(self._properties)

    def _connect(self) -> None:
        raise NotImplementedError


class Recorder(_ServerStream):
    def __init__(
        self, loop: Loop, source: str, *, rate: int, channels: int, block: int, properties: Mapping[str, str]
    ) -> None:
        super().__init__(loop, source, rate, channels, properties)
        self._channels = channels
        self._buffer = _Buffer(self._queue_bytes, _ANY, _ANY, _ANY, block * self._frame_bytes)
        self._data, self._size = c_void_p(), c_size_t()
        self._pointers = byref(self._data), byref(self._size)

    def read(self) -> Samples | None:
        """All that has arrived, if anything has."""
        pieces, size = [], self._size
        while self._stream and self._pa.stream_peek(self._stream, *self._pointers) == 0 and size.value:
            pieces.append(ctypes.string_at(self._data, size.value) if self._data else bytes(size.value))  # or a hole
            self._pa.stream_drop(self._stream)
        return np.frombuffer(bytearray().join(pieces), "<f4").reshape(-1, self._channels) if pieces else None

    def _connect(self) -> None:
        self._pa.stream_set_read_callback(self._stream, self._on_news, None)
        self._pa.stream_connect_record(self._stream, self._device, byref(self._buffer), _FLAGS)


class Player(_ServerStream):
    """A mono stream that plays what it is given at once, and pauses when it runs dry."""

    def __init__(self, loop: Loop, sink: str, *, rate: int, block: int, properties: Mapping[str, str]) -> None:
        """The sink is asked to take `block` frames at a time."""
        super().__init__(loop, sink, rate, 1, properties)
        self.underruns = 0
        self._written = self._written_when_asked = 0
        self._question: int | None = None
        self._on_underrun = _Notify(self._count_underrun)
        request = self._queue_bytes // 8  # the server's requests for more are of no use here, so make them rare
        length = 2 * request + 2 * block * self._frame_bytes  # the sink gets half of what is beyond two requests
        self._buffer = _Buffer(self._queue_bytes, length, self._frame_bytes, request, _ANY)

    def write(self, frames: Samples) -> None:
        data = frames.astype("<f4", copy=False).tobytes()
        if self._pa.stream_write(self._stream, data, len(data), None, 0, 0) == 0:
            self._written += len(frames)

    def ask_fill(self) -> None:
        """Have the server say how much it has left to play, before anything that is written from now on."""
        if not self._question:
            self._question = self._pa.stream_update_timing_info(self._stream, None, None)
            self._written_when_asked = self._written

    def answered_fill(self) -> int | None:
        """Those frames, once for each answer."""
        if not self._question or self._pa.operation_get_state(self._question) != _OPERATION_DONE:
            return None
        self._forget_question()
        timing = self._pa.stream_get_timing_info(self._stream)
        return self._written_when_asked - timing.contents.read_index // self._frame_bytes if timing else None

    def close(self) -> None:
        self._forget_question()
        super().close()
        del self._on_underrun  # it refers back to this

    def _forget_question(self) -> None:
        if self._question:
            self._pa.operation_unref(self._question)
            self._question = None

    def _count_underrun(self) -> None:
        self.underruns += 1

    def _connect(self) -> None:
        self._pa.stream_set_underflow_callback(self._stream, self._on_underrun, None)
        self._pa.stream_connect_playback(self._stream, self._device, byref(self._buffer), _FLAGS, None, None)
