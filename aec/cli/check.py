"""`aec check`: a guided test of one's own microphone and loudspeaker."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from aec.cli import options
from aec.cli.device_options import device_options
from aec.cli.printing import figure, plain, print_json, print_summary

if TYPE_CHECKING:
    from aec.live.check.verdict import Verdict

PLAYBACK_PEAK = 0.7
PROMPTS = {
    "quiet": "1. Stay quiet while a voice plays.",
    "speak": "2. Now speak over the voice, as loudly as in a call. Count to twenty, say.",
    "go on": "3. Keep speaking for three more seconds.",
}
STILL_MUTED = "The call is muted. To be heard, run aec unmute."
NOT_RUNNING = "aec call is not running, so no app gets this sound yet. Start it with aec autostart on, or aec call."


@click.command(short_help="Test your microphone and loudspeaker, and hear what the other side would.")
@device_options
@options.denoise_option
@options.agc_option
@options.json_option
def check(
    *, input_device: str | None, output_device: str | None, rate: int | None, denoise: bool, agc: bool, as_json: bool
) -> None:
    """Play a voice, have you speak over it, play back what the other side would hear, and say what to change.

    It takes 25 seconds, and uses the devices and switches of aec call if that runs.
    The status is 1 if something should be changed.
    """
    import numpy as np

    from aec.cli.display import drivers_silenced
    from aec.live import play_and_record
    from aec.live.call import control, real_devices
    from aec.live.check.trial import run_trial
    from aec.live.check.verdict import judge

    call = control.running_call()
    device = real_devices.find(input_device, output_device, rate=rate, call=call)
    if call:
        denoise, agc = denoise or call["denoise"], agc or call["agc"]
    _say(f"Checking {device.name}.")
    with drivers_silenced():
        trial = run_trial(device, denoise=denoise, agc=agc, prompt=lambda step: _say(PROMPTS[step]))
        _say("4. You can stop now. This is what the other side would hear.")
        heard = trial.heard_by_others
        play_and_record(heard * min(1, PLAYBACK_PEAK / (np.abs(heard).max() + 1e-9)), device)
    verdict = judge(trial)
    if call:
        verdict = replace(verdict, problems=[*verdict.problems, *[STILL_MUTED] * call["muted"], *call["mistakes"]])
    else:
        verdict = replace(verdict, notes=[*verdict.notes, NOT_RUNNING])
    if as_json:
        print_json({"ok": not verdict.problems, **asdict(verdict)})
    else:
        _print(verdict)
    click.get_current_context().exit(int(bool(verdict.problems)))


def _say(line: str) -> None:
    click.echo(plain(line), err=True)


def _print(verdict: "Verdict") -> None:
    click.echo()
    print_summary(
        {
            "Your voice": "not heard" if verdict.voice_db is None else figure(verdict.voice_db, "dBFS", 0),
            "Noise": figure(verdict.noise_db, "dBFS", 0),
            "Echo removed": figure(verdict.echo_removed_db, "dB", 0),
        }
    )
    click.echo("\nPlease change this:" if verdict.problems else "\nAll is well: you are ready for a call.")
    for problem in verdict.problems:
        click.echo(f"- {plain(problem)}")
    for note in verdict.notes:
        click.echo(f"Note: {note}")
