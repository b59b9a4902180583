"""A microphone and a loudspeaker that may run on two clocks.

A duplex stream takes a frame for each that it plays, so between two clocks it must overflow or run dry every few
minutes. Here each side runs at its own pace, and what was played is paired with the microphone afterwards.
"""

import contextlib
from typing import Self

import numpy as np

from aec.live.devices.card import SoundCard
from aec.live.devices.device import BLOCK_S, Device, Samples
from aec.live.transport.clocks import TwoClocks
from aec.live.transport.stream import CAPTURE_S, DeviceStream, Source

STEP_S = 0.015  # PortAudio's callbacks wander by a block


def play_and_listen(device: Device, source: Source) -> "DeviceStream | SplitStream":
    """One duplex stream wherever that is known to have one clock."""
    halves = device.halves() if isinstance(device, SoundCard) else None
    if not halves:
        return DeviceStream(device, source=source)
    microphone, speaker = halves
    # The driver holds at least a block of what is played, so the microphone need not wait for the newest one.
    return SplitStream(microphone, DeviceStream(speaker, inputs=0, source=source, keep_played=True), lead_s=BLOCK_S)


class SplitStream:
    def __init__(self, microphone: Device, speaker: DeviceStream, *, lead_s: float) -> None:
        """`speaker` either plays the far end or hears it, at least `lead_s` before it sounds."""
        self.rate, self.far_channels, self.echo_path = microphone.rate, speaker.channels, microphone.name
        self._mic, self._speaker = DeviceStream(microphone), speaker
        self._clocks = TwoClocks(self.rate, speaker.channels, step_s=STEP_S, backlog_s=CAPTURE_S, lead_s=lead_s)
        self._nothing = np.zeros((0, 1), np.float32), np.zeros((0, speaker.channels), np.float32)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._mic)
            stack.enter_context(self._speaker)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    @property
    def xruns(self) -> int:
        return self._mic.xruns + self._speaker.xruns

    @property
    def dropped(self) -> int:
        return self._mic.dropped + self._clocks.dropped

    @property
    def lost_s(self) -> float:
        return self._mic.lost_s + self._clocks.dropped / self.rate

    def check(self) -> None:
        self._mic.check()
        self._speaker.check()

    def take(self) -> tuple[Samples, Samples]:
        heard, played = self._mic.take()[0], np.hstack(self._speaker.take(wait_s=0))
        if len(heard):
            self._clocks.add_mic(heard, self._mic.heartbeat)
        if len(played):
            self._clocks.add_far(played, self._speaker.heartbeat)
        return self._clocks.take() or self._nothing
