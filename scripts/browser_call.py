"""Make a WebRTC call between two peers in Chromium, with its own canceller off, and report what the far peer hears.

    python -m scripts.browser_call

The call is made twice on a private PipeWire desktop with a simulated room and synthetic speech: with the real
microphone as the default, and then with `aec_microphone`.
"""

import http.server
import shutil
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from tests.live.desktops import QUIET, PipeWire
from tests.signals import ratio_db, speech

RATE = 48_000
SETTLING_S, ECHO_S, TALK_S = 4, 10, 4
CHROMIUM = (
    *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"),
    *("--use-fake-ui-for-media-stream", "--autoplay-policy=no-user-gesture-required"),
    *("--allow-loopback-in-peer-connection", "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter"),
    *("--no-proxy-server", "--disable-background-networking", "--disable-component-update"),
)
ONLY_THIS_MACHINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class Page(http.server.SimpleHTTPRequestHandler):
    def do_POST(self) -> None:
        self.server.heard += self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/connected":
            self.server.connected.set()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def call(desktop: PipeWire, source: str, talker: np.ndarray) -> list[np.ndarray]:
    """What the far peer hears of its own echo, of the talker in double talk, and of the talker alone."""
    desktop.set_default("source", source)
    with http.server.HTTPServer(("127.0.0.1", 0), partial(Page, directory=desktop.folder)) as server:
        server.heard, server.connected = bytearray(), threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        profile, page = f"--user-data-dir={desktop.folder / source}", f"http://127.0.0.1:{server.server_port}/"
        browser = desktop.start(*CHROMIUM, ONLY_THIS_MACHINE, profile, page, **QUIET)
        if not server.connected.wait(60):
            raise SystemExit("the peers did not connect")
        time.sleep(SETTLING_S)
        marks = [len(server.heard)]
        time.sleep(ECHO_S)
        for _ in range(2):
            marks.append(len(server.heard))
            desktop.play("air", talker).wait()
            time.sleep(1.5)
        browser.terminate()
        browser.wait()
        server.shutdown()
    return np.split(np.frombuffer(server.heard, np.float32), np.array(marks) // 4)[1:]


def main() -> None:
    talker = speech(TALK_S, RATE, seed=1)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, PipeWire(Path(folder)) as desktop:
        shutil.copy(Path(__file__).with_suffix(".html"), Path(folder, "index.html"))
        soundfile.write(Path(folder, "far.wav"), speech(SETTLING_S + ECHO_S + TALK_S, RATE), RATE)
        desktop.open()
        desktop.add_room()
        desktop.aec("call").running()
        raw, clean = call(desktop, "mic", talker), call(desktop, "aec_microphone", talker)
    print(f"Echo without aec call      {10 * np.log10(np.mean(raw[0] ** 2)):6.1f} dBFS")
    print(f"Echo removed               {ratio_db(raw[0], clean[0]):6.1f} dB")
    print(f"Talker's level, both talk  {ratio_db(clean[1], talker):6.1f} dB")
    print(f"Talker's level, alone      {ratio_db(clean[2], talker):6.1f} dB")


if __name__ == "__main__":
    main()
