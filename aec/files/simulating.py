"""Write a simulated call into a folder, in flat memory."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aec.files.destination import StrPath, check_destination, make_folder, replacing
from aec.files.reading import AudioFile
from aec.files.writing import AudioWriter, write_audio
from aec.progress import Progress, no_progress
from aec.simulate import Material, draw_stretches

FILES = "far.wav", "mic.wav", "near.wav", "truth.json"


def simulate_files(
    folder: StrPath,
    seed: int,
    material: Material | None = None,
    *,
    seconds: float,
    inputs: Sequence[StrPath] = (),
    force: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> dict[str, Any]:
    """Takes the options of `aec.simulate.draw_stretches`, and returns the truth. None of `inputs` is overwritten."""
    *sounds, truth_path = paths = [Path(folder, name) for name in FILES]
    if Path(folder).is_dir():
        for path in paths:
            check_destination(path, inputs=inputs, force=force)
    with contextlib.ExitStack() as files:  # none takes its place until all are complete
        writers: list[AudioWriter] = []
        done = 0
        for call in draw_stretches(seed, material, seconds=seconds, **options):
            blocks = [each.reshape(len(each), -1) for each in (call.far, call.mic, call.voice + call.tones)]
            frames = round(seconds * call.rate)
            if not writers:  # only now are the options known to be good
                make_folder(Path(folder))
                likes = [
                    AudioFile(path, call.rate, b.shape[1], frames, "FLOAT")
                    for path, b in zip(sounds, blocks, strict=True)
                ]
                writers = [files.enter_context(write_audio(like.path, like=like, force=force)) for like in likes]
            for writer, block in zip(writers, blocks, strict=True):
                writer.write(block)
            progress((done := done + len(call.mic)) / frames)
        unknown = ("reverberation_s", "direct_db") if call.truth.get("measured_room") else ()
        truth = {"seed": seed, "sample_rate": call.rate, "duration_s": seconds, "troubles": list(call.troubles)}
        truth |= {name: value for name, value in call.truth.items() if name not in unknown}
        files.enter_context(replacing(truth_path, force=force)).write_text(json.dumps(truth, indent=2) + "\n")
    return truth
