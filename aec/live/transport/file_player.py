"""Playing a file through a live stream."""

import math
from collections import deque

from aec.files import AudioFile
from aec.live.devices.device import Device
from aec.live.transport.playback import AHEAD_S, Playback

ECHO_S = 0.3  # the stream outlasts the file by this much, to hear the last of its echo


class FilePlayer:
    """Keeps a `Playback` supplied from disk, a few seconds ahead. Stereo stays stereo where the device has it."""

    def __init__(self, file: AudioFile, device: Device) -> None:
        deque(file.blocks(), maxlen=0)  # a damaged file is refused now, not halfway through a recording
        self.playback = Playback(device.rate, min(2, file.channels, device.max_outputs))
        self._rate = device.rate
        self._blocks = file.blocks(rate=device.rate)
        self._end_s = math.inf
        self.feed(stream_s=0)

    def feed(self, *, stream_s: float) -> bool:
        """Call this often, with the stream's age, from a thread that may wait for the disk. False once all is heard."""
        while self.playback.queued_s < AHEAD_S and (block := next(self._blocks, None)) is not None:
            self.playback.add(block, self._rate)
        self.playback.refill()
        if not self.playback.queued_s:
            self._end_s = min(self._end_s, max(self.playback.played_s, stream_s - ECHO_S) + ECHO_S)
        return stream_s < self._end_s
