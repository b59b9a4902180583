"""A laptop's sound system, on a private PulseAudio or PipeWire server.

speakers (the default sink) → room → air (a local talker plays here) → mic (the default source)
"""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np
import soundfile
from scipy.signal import correlate

from aec.live.devices.simulated import small_room
from tests.live.servers import Processes, hurry, require, wait_until
from tests.signals import ratio_db

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
MONO = "channels=1 channel_map=mono"
PIPEWIRE_ROOM = """
context.spa-libs = { audio.convert.* = audioconvert/libspa-audioconvert  support.* = support/libspa-support }
context.modules = [
  { name = libpipewire-module-rt flags = [ ifexists nofail ] }
  { name = libpipewire-module-protocol-native }
  { name = libpipewire-module-client-node }
  { name = libpipewire-module-adapter }
  { name = libpipewire-module-filter-chain
    args = {
      audio.position = [ MONO ]
      filter.graph = { nodes = [ { type = builtin name = room label = convolver config = { filename = "RESPONSE" } } ] }
      capture.props = { node.name = ear target.object = SINK stream.capture.sink = true node.dont-reconnect = true }
      playback.props = { node.name = mouth target.object = air node.dont-reconnect = true }
    }
  }
]
"""


class Desktop(Processes):
    rate = 48_000
    programs = ()
    sink_options = ""

    def __init__(self, folder):
        super().__init__(folder)
        for program in ("pactl", *self.programs):
            require(shutil.which(program), program)
        self.env |= {name: str(self.home) for name in ("XDG_CONFIG_HOME", "PULSE_STATE_PATH")}
        self.env |= {"PULSE_SERVER": f"unix:{self.home}/pulse/native", "PULSE_COOKIE": f"{self.home}/cookie"}
        self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={self.home}/bus"
        self.daemons = []

    def open(self):
        self._start_daemons()
        hurry(self.server)
        wait_until(lambda: self.start("pactl", "info", **QUIET).wait() == 0, "the server")
        self.add_sink("speakers", "channels=2")
        self.add_sink("air")
        self.mic_module = self.add_microphone("mic", hears="air")
        self.set_default("sink", "speakers")
        self.set_default("source", "mic")

    def crash(self):
        while self.daemons:
            daemon = self.daemons.pop()
            daemon.kill()
            daemon.wait()

    def add_sink(self, name, layout=MONO):
        options = f"sink_name={name} format=float32le rate={self.rate} {layout} {self.sink_options}"
        return self._load("module-null-sink", options, "sinks", name)

    def add_microphone(self, name, *, hears, layout=MONO):
        master = hears if hears in self.names("sources") else f"{hears}.monitor"
        return self._load("module-remap-source", f"source_name={name} master={master} {layout}", "sources", name)

    def unplug(self, module):
        self.pactl("unload-module", module)

    def set_default(self, kind, name):
        def holds():
            self.start("pactl", f"set-default-{kind}", name, **QUIET).wait()  # PipeWire refuses at first
            return self.pactl(f"get-default-{kind}").strip() == name

        wait_until(holds, f"{name} to be the default")

    def recorded_by_aec(self):
        """The sources that `aec call` has open."""
        names = dict(line.split("\t")[:2] for line in self.pactl("list", "short", "sources").splitlines())
        streams = [each for each in self.pactl("list", "source-outputs").split("\n\n") if '"aec call"' in each]
        return {names.get(each.partition("Source: ")[2].split()[0]) for each in streams}

    def streams(self, kind, app):
        """The numbers of an app's "sink-inputs" or "source-outputs"."""
        return [each.split()[2][1:] for each in self.pactl("list", kind).split("\n\n") if f'"{app}"' in each]

    def is_muted(self, source):
        return "yes" in self.pactl("get-source-mute", source)

    def change_db(self, sink, sound, source="mic"):
        """How much louder `aec_microphone` is than `source` while `sound` plays."""
        with self.listen("aec_microphone") as clean, self.listen(source) as mic:
            self.play(sink, sound).wait()
            clean.await_more(self.rate // 4)  # the echo's end
        return ratio_db(clean.sound, mic.sound)

    def added_delay_ms(self, talker):
        """How much later than "mic" a local talker reaches `aec_microphone`, by a program that records both."""
        with self.listen("mic") as mic, self.listen("aec_microphone") as clean:
            self.play("air", talker).wait()
            time.sleep(0.3)
        lag = correlate(clean.sound, mic.sound, method="fft").argmax() - (len(mic.sound) - 1)
        return 1000 * float(lag / self.rate + np.median(clean.starts_s) - np.median(mic.starts_s))

    def pactl(self, *arguments):
        return subprocess.check_output(["pactl", *arguments], env=self.env, text=True, timeout=20)

    def names(self, kind):
        return re.findall(r"^\d+\t([^\t]+)", self.pactl("list", "short", kind), re.MULTILINE)

    def play(self, sink, sound):
        """Returns at once, with the player's process."""
        with tempfile.TemporaryFile() as file:
            file.write(sound.astype(np.float32).tobytes())
            file.seek(0)
            layout = self._layout(sound.size // len(sound))
            return self.start("pacat", "-d", sink, *layout, "--latency-msec=200", stdin=file)

    @contextlib.contextmanager
    def listen(self, source, channels=1, *, movable=False):
        """Unless it is `movable`, as call apps are, PipeWire does not move it along with the default."""
        heard, layout = Heard(), self._layout(channels)
        stay = f"--property=node.dont-reconnect={str(not movable).lower()}"
        recorder = self.start("parec", "-d", source, *layout, stay, "--latency-msec=10", stdout=subprocess.PIPE)
        thread = threading.Thread(target=heard.collect, args=(recorder.stdout, self.rate * channels))
        thread.start()
        try:
            wait_until(lambda: heard.data, f"sound from {source}")
            yield heard
        finally:
            recorder.terminate()
            thread.join()
            recorder.stdout.close()
            recorder.wait()

    def _layout(self, channels):
        return "--raw", "--format=float32le", f"--rate={self.rate}", f"--channels={channels}"

    def _load(self, module, options, kind, name):
        number = self.pactl("load-module", module, options).strip()
        wait_until(lambda: name in self.names(kind), name)
        return number

    def _daemon(self, *command):
        self.daemons.append(daemon := self.start(*command, **QUIET))
        return daemon


class PulseAudio(Desktop):
    programs = ("pulseaudio",)
    sink_options = "norewinds=1"

    def _start_daemons(self):
        (self.home / "pulse").mkdir(exist_ok=True)
        protocol = f"module-native-protocol-unix socket={self.home}/pulse/native auth-anonymous=1 auth-cookie-enabled=0"
        flags = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        self.server = self._daemon("pulseaudio", *flags, "-L", protocol)

    def add_room(self, sink="speakers"):
        pipe = subprocess.PIPE
        room = self.start(sys.executable, "-m", "tests.live.pulse_room", stdin=pipe, stdout=pipe)
        room.stdout.raw.read(1)  # it is ready
        ear = self.start("parec", "-d", f"{sink}.monitor", *self._layout(2), "--latency-msec=20", stdout=room.stdin)
        mouth = self.start("pacat", "-d", "air", *self._layout(1), "--latency-msec=80", stdin=room.stdout)
        hurry(room, ear, mouth)


class PipeWire(Desktop):
    programs = "dbus-daemon", "pipewire", "pipewire-pulse", "wireplumber", "pw-link"

    def _start_daemons(self):
        for stale in "bus", "pipewire-0":
            (self.home / stale).unlink(missing_ok=True)
        self._daemon("dbus-daemon", "--session", "--nofork", f"--address={self.env['DBUS_SESSION_BUS_ADDRESS']}")
        wait_until((self.home / "bus").exists, "D-Bus")
        self._daemon("pipewire")
        wait_until((self.home / "pipewire-0").exists, "PipeWire")
        self._daemon("wireplumber")
        self.server = self._daemon("pipewire-pulse")

    def add_room(self, sink="speakers"):
        """A convolver inside the server's own graph, so that a busy machine does not move the echo."""
        soundfile.write(
            self.home / "room.wav", np.pad(small_room(self.rate), (self.rate // 100, 0)), self.rate, "FLOAT"
        )
        (self.home / "room.conf").write_text(
            PIPEWIRE_ROOM.replace("SINK", sink).replace("RESPONSE", str(self.home / "room.wav"))
        )
        self._daemon("pipewire", "-c", self.home / "room.conf")
        links = "pw-link", "--links"
        wait_until(lambda: subprocess.check_output(links, env=self.env).count(b"mouth:") > 1, "the room")


class Heard:
    def __init__(self):
        self.data = bytearray()
        self.starts_s = []  # by each chunk's arrival, when the first sample came

    @property
    def sound(self):
        return np.frombuffer(self.data[: len(self.data) // 4 * 4], np.float32)

    def await_more(self, frames):
        enough = len(self.data) + 4 * frames
        wait_until(lambda: len(self.data) >= enough, "the app to record on")

    def collect(self, pipe, rate):
        while chunk := pipe.read1():
            self.data += chunk
            self.starts_s.append(time.monotonic() - len(self.data) / 4 / rate)
