"""A JACK client that plays the room: `python -m tests.live.jack_room NAME SCENE.npz`."""

import signal
import sys

import jack
import numpy as np

from aec.live.devices.simulated import Room


def main(name, scene_path):
    scene = np.load(scene_path)
    room = Room(scene["response"], scene["near"], float(scene["noise_db"]))
    client = jack.Client(name, no_start_server=True)
    speaker, microphone = client.inports.register("speaker"), client.outports.register("microphone")

    played = []

    @client.set_process_callback
    def process(_):
        # The room stands still until someone listens, so the local talker starts with the stream.
        microphone.get_array()[:] = room.hear(speaker.get_array()) if microphone.number_of_connections else 0
        if speaker.number_of_connections:
            played.append(speaker.get_array().copy())

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # jackd spends seconds on a client that just vanishes
    with client:
        print("ready", flush=True)
        sys.stdin.read()
    sys.stdout.buffer.write(b"".join(played))


if __name__ == "__main__":
    main(*sys.argv[1:])
