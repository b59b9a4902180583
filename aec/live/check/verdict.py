"""What a trial shows, and what to change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aec.live.check.trial import FRAME_S, STARTS_S, Sound, Trial
from aec.live.engine.status import CLIP_LEVEL, MIC_SILENT, SILENT_DB

LEARNING_S = 2.0  # of the first step, in which the canceller finds the echo
LEAST_TALK_S = 0.5
QUIET_VOICE_DB = -42.0
MOST_CLIPPED = 1e-4  # of the samples
GATED_DB, MOST_GATED = 15.0, 0.1  # how far the microphone falls under the echo, and in what share of the frames
AUDIBLE_ECHO_DB = -60.0
DUCKED_DB = 12.0
LEAST_ECHO_UNDER_VOICE_DB = 20.0
LEAST_NOISE_UNDER_VOICE_DB = 15.0
MOST_XRUNS = 2

_EFFECTS = 'Turn off its "enhancements", noise suppression and echo cancellation in the sound settings.'
CLIPPING = "The microphone is clipping. Turn its volume down in the sound settings, or the loudspeaker's."
NO_VOICE = "No voice was heard. If you spoke, this is the wrong microphone: make the right one the default."
TOO_QUIET = "Your voice is too quiet. Turn the microphone's volume up, move closer, or run aec set --agc."
GATING = f"The microphone's driver gates it: it cuts the sound in and out. {_EFFECTS}"
DUCKING = f"Your voice was lost while the loudspeaker played. If you spoke then, the driver gates it. {_EFFECTS}"
ECHO_LEFT = (  # noise that comes and goes is measured with the echo
    "Some echo or room noise gets through. Run aec set --denoise. "
    "If that is not enough, turn the loudspeaker down, or move it away from the microphone."
)
NOT_QUIET = (
    "A voice was heard in the first step, so the echo was not measured. Try again while the room is quiet. "
    "If it was quiet, turn the loudspeaker down."
)
NOISY = "The room is noisy. Move closer to the microphone, or run aec set --denoise."
GAPS = "The sound had gaps. Close programs that keep the computer busy."
NO_ECHO = (
    "The microphone did not hear the loudspeaker, which is right on headphones. If you did not hear the voice either, "
    "it is the wrong device or turned down."
)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    problems: list[str]
    notes: list[str]
    voice_db: float | None  # as the other side hears it, in dBFS
    noise_db: float  # likewise
    echo_removed_db: float | None
    delay_ms: float | None


def judge(trial: Trial) -> Verdict:
    mic, out, echo = (_frame_powers(signal, len(trial.talking)) for signal in (trial.mic, trial.out, trial.echo))
    times_s = FRAME_S * np.arange(len(mic))
    over, alone = (times_s >= STARTS_S["speak"]) & (times_s < STARTS_S["go on"]), times_s >= STARTS_S["go on"] + 0.5
    voiced = trial.talking & (over | alone)
    voice_db = _db(out[voiced].mean()) if voiced.sum() * FRAME_S >= LEAST_TALK_S else None
    noise_db = _db(np.percentile(out, 10))
    quiet = (times_s >= LEARNING_S) & (times_s < STARTS_S["speak"])
    echoing, talked = quiet & ~trial.talking, trial.talking[quiet].sum() * FRAME_S >= LEAST_TALK_S
    left_db = None if talked or trial.delay_ms is None else _db(out[echoing].mean())

    expected = (echo > max(10 ** (AUDIBLE_ECHO_DB / 10), 0.01 * echo.mean())) & (times_s < STARTS_S["speak"])
    gated = expected.any() and np.mean(mic[expected] < 10 ** (-GATED_DB / 10) * echo[expected]) > MOST_GATED
    findings = {
        CLIPPING: np.mean(np.abs(trial.mic) >= CLIP_LEVEL) > MOST_CLIPPED,
        GATING: gated,
        NO_VOICE: voice_db is None,
        NOT_QUIET: talked,
        GAPS: trial.xruns > MOST_XRUNS,
    }
    if voice_db is not None:
        echo_limit_db = max(voice_db - LEAST_ECHO_UNDER_VOICE_DB, noise_db + 6)
        findings |= {
            TOO_QUIET: voice_db < QUIET_VOICE_DB,
            DUCKING: not gated and _db(np.percentile(out[over], 90)) < _db(np.percentile(out[alone], 90)) - DUCKED_DB,
            ECHO_LEFT: left_db is not None and left_db > echo_limit_db,
            NOISY: noise_db > voice_db - LEAST_NOISE_UNDER_VOICE_DB,
        }
    silent = _db(mic.max()) < SILENT_DB
    return Verdict(
        problems=[MIC_SILENT] if silent else [advice for advice, found in findings.items() if found],
        notes=[NO_ECHO] * (trial.delay_ms is None and not silent),
        voice_db=voice_db,
        noise_db=noise_db,
        echo_removed_db=None if left_db is None else _db(mic[echoing].mean()) - left_db,
        delay_ms=trial.delay_ms,
    )


def _frame_powers(signal: Sound, frames: int) -> NDArray[np.floating]:
    return np.square(signal, dtype=float).reshape(frames, -1).mean(axis=1)


def _db(power: float | np.floating) -> float:
    return float(10 * np.log10(power + 1e-12))
