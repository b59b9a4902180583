"""Sound to and from PulseAudio or PipeWire, through libpulse. One thread does it all, and no call but `wait` blocks.

What happens for every block is a kernel, which calls the library without the GIL.

PortAudio reaches these servers only through ALSA's plugin, which buffers three times as much, cannot name a device
and hangs with the server.
"""

import ctypes
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_long, c_uint8, c_uint32, c_uint64, c_void_p
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec.canceller.common.record import Record
from aec.errors import RunError
from aec.kernels.foreign import address_of, call
from aec.kernels.jit import entry, kernel, specialise
from aec.kernels.pinning import Table, pin, unpin
from aec.live.devices.device import NO_LIBPULSE, Samples
from aec.settings import LARGEST_SAMPLE

QUEUE_S = 1.0  # the most that the server keeps for a stream

_FLOAT32LE, _SAMPLE_BYTES = 5, 4
_NO_AUTOSPAWN = 1
_CONTEXT_READY, _STREAM_OPENING, _STREAM_READY, _OPERATION_DONE = 4, 1, 2, 1  # a later state than ready is a failure
_FLAGS = 0x200 | 0x2000  # DONT_MOVE and ADJUST_LATENCY
_ANY = 0xFFFFFFFF
_STAY = {"node.dont-fallback": "true"}  # or WirePlumber would play the microphone on the default loudspeaker
_CLOCK_MONOTONIC = 1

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
    "mainloop_free": (None, _P),
    "context_new": (_P, _P, c_char_p),
    "context_connect": (c_int, _P, c_char_p, c_int, _P),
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
    "stream_set_underflow_callback": (None, _P, _P, _P),
    "stream_update_timing_info": (_P, _P, _P, _P),
    "stream_get_timing_info": (POINTER(_Timing), _P),
    "stream_unref": (None, _P),
}
_KERNELS_CALL = (
    *(f"pa_mainloop_{name}" for name in ("prepare", "poll", "dispatch", "iterate")),
    *(f"pa_stream_{name}" for name in ("peek", "drop", "flush", "write")),
    *("pa_operation_unref", "clock_gettime", "memmove"),
)


@cache
def library() -> SimpleNamespace:
    """These calls keep the GIL, since getting it back can take a millisecond each time."""
    try:
        pulse = ctypes.PyDLL("libpulse.so.0")
    except OSError:
        raise RunError(NO_LIBPULSE) from None
    functions = {}
    for name, (result, *arguments) in _SIGNATURES.items():
        function = functions[name] = getattr(pulse, f"pa_{name}")
        function.restype, function.argtypes = result, arguments
    addresses = tuple(ctypes.cast(getattr(pulse, name), c_void_p).value for name in _KERNELS_CALL)
    table = np.array([addresses], np.dtype((np.record, [(name, np.int64) for name in _KERNELS_CALL])))
    return SimpleNamespace(**functions, addresses=table[0])


class Native(NamedTuple):
    """A main loop, as kernels see it."""

    c: Any  # the address of each function
    loop: NDArray[np.int64]  # of one element
    results: NDArray[np.int64]  # two words for C to fill


class Playing(Record):
    """A player, as kernels see it."""

    stream: int = 0
    written: int = 0  # frames,
    earlier: int = 0  # and the same before the last write
    underruns: int = 0


class Loop:
    """Serves any number of streams, which are closed before it."""

    def __init__(self) -> None:
        self._pa = library()
        self._loop = self._pa.mainloop_new()
        self.api = self._pa.mainloop_get_api(self._loop)
        self.native = Native(self._pa.addresses, np.array([self._loop], np.int64), np.zeros(2, np.int64))
        self._pinned, frames = pin(self.native), np.zeros((1, 1), np.float32)
        self.write = partial(specialise(_write, *self._pinned, Playing(), frames), *self._pinned)

    def close(self) -> None:
        self._pa.mainloop_free(self._loop)


@kernel
def monotonic(native: Native) -> float:
    call(native.c.clock_gettime, (_CLOCK_MONOTONIC, address_of(native.results)))
    return native.results[0] + 1e-9 * native.results[1]


@kernel
def wait(native: Native, timeout_s: float) -> None:
    """Sleep until the server has sent something, and take it in."""
    c, loop = native.c, native.loop[0]
    call(c.pa_mainloop_prepare, (loop, int(1e6 * timeout_s) + 1))
    call(c.pa_mainloop_poll, (loop,))
    call(c.pa_mainloop_dispatch, (loop,))
    _exchange_messages(native)


@kernel
def _exchange_messages(native: Native) -> None:
    while np.int32(call(native.c.pa_mainloop_iterate, (native.loop[0], 0, 0))) > 0:  # a message takes several turns
        pass


@kernel
def read(native: Native, stream: int, out: Samples) -> int:
    """Put what a recorder has received in `out`, which holds `QUEUE_S`, and return how many frames that is."""
    c, results, count, frame_bytes = native.c, native.results, 0, _SAMPLE_BYTES * out.shape[1]
    while stream and np.int32(call(c.pa_stream_peek, (stream, address_of(results), address_of(results[1:])))) == 0:
        data, frames = results[0], min(results[1] // frame_bytes, len(out))
        if not frames or count + frames > len(out):
            break
        if data:
            call(c.memmove, (address_of(out[count:]), data, frames * frame_bytes))
        else:  # a hole
            out[count : count + frames] = 0
        call(c.pa_stream_drop, (stream,))
        count += frames
    for i in range(count):  # any app can send NaN through a sound server
        for channel in range(out.shape[1]):
            out[i, channel] = out[i, channel] if abs(out[i, channel]) < LARGEST_SAMPLE else 0
    return count


@kernel
def flush(native: Native, stream: int) -> None:
    """Have the server begin a recorder's next block now."""
    operation = call(native.c.pa_stream_flush, (stream, 0, 0))
    if operation:
        call(native.c.pa_operation_unref, (operation,))


@kernel
def write(native: Native, playing: Playing, frames: Samples) -> None:
    status = call(native.c.pa_stream_write, (playing.stream, address_of(frames), _SAMPLE_BYTES * frames.size, 0, 0, 0))
    _exchange_messages(native)
    playing.earlier = playing.written
    playing.written += len(frames) if np.int32(status) == 0 else 0


@entry
def _write(table: Table, kind: Any, playing: Playing, frames: Samples) -> None:
    write(unpin(table, kind), playing, frames)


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
        for key, value in (_STAY | dict(properties)).items():
            pa.proplist_sets(self._properties, key.encode(), value.encode())
        self._context = pa.context_new(loop.api, properties["application.name"].encode())
        pa.context_connect(self._context, None, _NO_AUTOSPAWN, None)
        self._loop = loop
        self.stream = 0

    def state(self) -> Literal["opening", "ready", "failed"]:
        """Asking is also what takes the opening on by a step."""
        pa = self._pa
        if not self.stream:
            if (state := pa.context_get_state(self._context)) != _CONTEXT_READY:
                return "opening" if state < _CONTEXT_READY else "failed"
            layout = byref(self._format)
            self.stream = pa.stream_new_with_proplist(self._context, self._device, layout, None, self._properties)
            self._connect()
        state = pa.stream_get_state(self.stream)
        return "ready" if state == _STREAM_READY else "opening" if state == _STREAM_OPENING else "failed"

    def close(self) -> None:
        self._pa.context_disconnect(self._context)
        if self.stream:
            self._pa.stream_unref(self.stream)
        self._pa.context_unref(self._context)
        self._pa.proplist_free(self._properties)

    def _connect(self) -> None:
        raise NotImplementedError


class Recorder(_ServerStream):
    def __init__(
        self, loop: Loop, source: str, *, rate: int, channels: int, block: int, properties: Mapping[str, str]
    ) -> None:
        super().__init__(loop, source, rate, channels, properties)
        self._buffer = _Buffer(self._queue_bytes, _ANY, _ANY, _ANY, block * self._frame_bytes)

    def _connect(self) -> None:
        self._pa.stream_connect_record(self.stream, self._device, byref(self._buffer), _FLAGS)


class Player(_ServerStream):
    """A mono stream that plays what it is given at once, and pauses when it runs dry."""

    def __init__(self, loop: Loop, sink: str, *, rate: int, block: int, properties: Mapping[str, str]) -> None:
        """The sink is asked to take `block` frames at a time."""
        super().__init__(loop, sink, rate, 1, properties)
        self.playing = Playing()
        self._written_when_asked = 0
        self._question: int | None = None
        self._on_underrun = _Notify(self._count_underrun)
        request = self._queue_bytes // 8  # the server's requests for more are of no use here, so make them rare
        length = 2 * request + 2 * block * self._frame_bytes  # the sink gets half of what is beyond two requests
        self._buffer = _Buffer(self._queue_bytes, length, self._frame_bytes, request, _ANY)

    def write(self, frames: Samples) -> None:
        """They are contiguous float32."""
        self._loop.write(self.playing, frames)

    def ask_fill(self) -> None:
        """Have the server say how much it has left to play before it gets to the last write."""
        if not self._question:
            self._question = self._pa.stream_update_timing_info(self.stream, None, None)
            self._written_when_asked = int(self.playing.earlier)

    def answered_fill(self) -> int | None:
        """Those frames, once for each answer."""
        if not self._question or self._pa.operation_get_state(self._question) != _OPERATION_DONE:
            return None
        self._forget_question()
        timing = self._pa.stream_get_timing_info(self.stream)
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
        self.playing.underruns += 1

    def _connect(self) -> None:
        self.playing.stream = self.stream
        self._pa.stream_set_underflow_callback(self.stream, self._on_underrun, None)
        self._pa.stream_connect_playback(self.stream, self._device, byref(self._buffer), _FLAGS, None, None)
