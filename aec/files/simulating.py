"""Write a simulated call into a folder, in flat memory."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aec.files.destination import StrPath, check_destination, make_folder, replacing
from aec.files.reading import AudioFile
from aec.files.writing import write_audio
from aec.progress import Progress, no_progress
from aec.simulate import Material, draw_stretches

FILES = "far.wav", "mic.wav", "near.wav", "truth.json"


def simulate_files(
    folder: StrPath,
    seed: int,
    material: Material | None = None,
    *,
    seconds: float,
    rate: int = 16_000,
    far_channels: int = 1,
    inputs: Sequence[StrPath] = (),
    force: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> dict[str, Any]:
    """Takes the options of `aec.simulate.draw_stretches`, and returns the truth. None of `inputs` is overwritten."""
    stretches = draw_stretches(seed, material, seconds=seconds, rate=rate, far_channels=far_channels, **options)
    make_folder(Path(folder))
    *sounds, truth_path = paths = [Path(folder, name) for name in FILES]
    for path in paths:
        check_destination(path, inputs=inputs, force=force)
    frames, done = round(seconds * rate), 0
    likes = [AudioFile(path, rate, n, frames, "FLOAT") for path, n in zip(sounds, (far_channels, 1, 1), strict=True)]
    with contextlib.ExitStack() as files:  # none takes its place until all are complete
        writers = [files.enter_context(write_audio(like.path, like=like, force=force)) for like in likes]
        for call in stretches:
            for writer, sound in zip(writers, (call.far, call.mic, call.voice + call.tones), strict=True):
                writer.write(sound.reshape(len(sound), -1))
            done += len(call.mic)
            progress(done / frames)
        truth = {"seed": seed, "sample_rate": rate, "duration_s": seconds, "troubles": list(call.troubles)} | call.truth
        files.enter_context(replacing(truth_path, force=force)).write_text(json.dumps(truth, indent=2) + "\n")
    return truth
