"""A microphone and a loudspeaker that may run on two clocks.

A duplex stream takes a frame for each that it plays, so between two clocks it must overflow or run dry every few
minutes. Here each side runs at its own pace, and what was played is paired with the microphone afterwards.
"""

import contextlib
from typing import Self

import numpy as np

from aec.live.devices.card import SoundCard
from aec.live.devices.device import BLOCK_S, Device, Samples
from aec.live.transport.clocks import FedClocks
from aec.live.transport.resampler import Resampler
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
    def __init__(self, microphone: Device, *speakers: DeviceStream, lead_s: float) -> None:
        """Each speaker, all with as many channels, plays a far end or hears it, at least `lead_s` before it sounds."""
        rate, channels = microphone.rate, speakers[0].channels
        self.rate, self.far_channels = rate, channels * len(speakers)
        self.echo_path = microphone.name, *(speaker.echo_path for speaker in speakers)
        self._mic, self._speakers = DeviceStream(microphone), speakers
        self._streams = self._mic, *speakers
        self._resamplers = [None if each.rate == rate else Resampler(each.rate, rate, channels) for each in speakers]
        self._clocks = FedClocks(
            rate, channels, speakers=len(speakers), step_s=STEP_S, backlog_s=CAPTURE_S, lead_s=lead_s
        )

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            for stream in self._streams:
                stack.enter_context(stream)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    @property
    def xruns(self) -> int:
        return sum(stream.xruns for stream in self._streams)

    @property
    def dropped(self) -> int:
        return self._mic.dropped + self._clocks.dropped

    @property
    def lost_s(self) -> float:
        return self._mic.lost_s + self._clocks.dropped / self.rate

    def check(self) -> None:
        for stream in self._streams:
            stream.check()

    def take(self) -> tuple[Samples, Samples]:
        if len(heard := self._mic.take()[0]):
            self._clocks.add_mic(heard, self._mic.heartbeat)
        for index, (speaker, resampler) in enumerate(zip(self._speakers, self._resamplers, strict=True)):
            if len(played := np.hstack(speaker.take(wait_s=0))):
                self._clocks.add_far(resampler.process(played) if resampler else played, speaker.heartbeat, index)
        return self._clocks.take()
