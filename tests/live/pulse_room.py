"""A filter that plays the room: 48 kHz stereo floats in, what the microphone hears of them out."""

import os
import sys

import numpy as np

from aec.live.devices.simulated import Room, small_room

RATE = 48_000
FRAMES = 960
SLACK_S = 0.08  # keeps the player that follows from running dry, which would move the echo


def main():
    left, right = Room(small_room(RATE), None, -85), Room(np.roll(small_room(RATE), 50) * 0.6, None, -85)
    slack = np.zeros(round(SLACK_S * RATE), np.float32).tobytes()
    os.write(sys.stdout.fileno(), b"!")
    while len(data := sys.stdin.buffer.read(8 * FRAMES)) == 8 * FRAMES:
        played = np.frombuffer(data, np.float32).reshape(-1, 2)
        heard = 0.6 * (left.hear(played[:, 0]) + right.hear(played[:, 1]))
        sys.stdout.buffer.write(slack + heard.astype(np.float32).tobytes())
        sys.stdout.buffer.flush()
        slack = b""


if __name__ == "__main__":
    main()
