"""A call on Windows that starts at login, is steered, and follows a default. `test_wine.py` runs it."""

import subprocess
import sys
import time
import winreg

from pycaw.pycaw import AudioUtilities

from aec.live.call import control


def aec(*words):
    subprocess.run([sys.executable, "-m", "aec", *words], check=True)


def comes(**expected):
    deadline = time.monotonic() + 20
    while not expected.items() <= (status := control.ask("status")).items():
        assert time.monotonic() < deadline, status
        time.sleep(0.2)


def starts_at_login():
    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, r"Software\Microsoft\Windows\CurrentVersion\Run") as key:
        return "aec call" in (winreg.EnumValue(key, index)[0] for index in range(winreg.QueryInfoKey(key)[1]))


on = "autostart", "on", "--speaker-cable", "Monitor of A", "--microphone-cable", "CABLE-B"
wine = winreg.CreateKey(winreg.HKEY_CURRENT_USER, r"Software\Wine\Drivers\winepulse.drv")
(headset,) = (each.id for each in AudioUtilities.GetAllDevices(1, 1) if each.FriendlyName == "Headset")
winreg.SetValueEx(wine, "DefaultVoiceInput", 0, winreg.REG_SZ, "")
try:
    aec(*on)
    assert starts_at_login()
    comes(microphone="PulseAudio", listening=True)
    aec("mute")
    aec("set", "--agc")
    winreg.SetValueEx(wine, "DefaultVoiceInput", 0, winreg.REG_SZ, headset)  # the default for communications
    comes(microphone="Headset", listening=True, muted=True, agc=True)
    aec(*on)
    comes(microphone="Headset", listening=True, muted=True, agc=False)
    print("muted", flush=True)
    input()
    aec("unmute")
    aec("status")
    print("unmuted", flush=True)
    input()
finally:
    winreg.DeleteValue(wine, "DefaultVoiceInput")
    aec("autostart", "off")
assert not starts_at_login() and not control.running_call()
