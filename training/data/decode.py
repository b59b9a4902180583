"""Turns a source's files into mono WAV files: sifted, joined by talker, and split into training and validation."""

import csv
import hashlib
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import soundfile
import soxr
from scipy.io import loadmat

from training.data.sources import Files, Source

PIECE_S = 30  # longer recordings are cut, so that reading one is quick
LONGEST_S = {"rooms": 2, "loudspeakers": 0.5, "music": 90}  # of a file; the rest adds little
FRAME_S = 0.02
MARGIN_FRAMES = 5  # of a clip's silence that is kept at either end
SPEECH_RANGE = 1e-3  # frames this far under a clip's loud ones are silence

Sound = tuple[np.ndarray, int]  # samples and their rate


def decode_source(source: Source, files: Files, folder: Path, talker_s: float) -> float:
    """Write the source under `folder`, with at most `talker_s` of each talker, and return the seconds written."""
    seconds = 0.0
    for group, paths in _groups(source, files).items():
        digest = hashlib.sha256(group.encode()).hexdigest()[:12]
        split = "validation" if int(digest, 16) < source.held_out * 16**12 else "training"
        target = folder / split / source.kind / source.name
        target.mkdir(parents=True, exist_ok=True)
        longest_s = talker_s if source.kind == "speech" else LONGEST_S.get(source.kind, math.inf)
        sounds = _read_all(files, paths, longest_s)
        if source.kind == "speech":
            sounds = _joined(sounds, source.least_snr_db, talker_s)
        for number, (samples, rate) in enumerate(_pieces(sounds)):
            soundfile.write(target / f"{digest}-{number}.wav", 0.99 * samples / np.abs(samples).max(), rate)
            seconds += len(samples) / rate
    return seconds


def _groups(source: Source, files: Files) -> dict[str, list[str]]:
    """The paths of each talker, room or piece. A clip that the source's tables do not list is left out."""
    talker_of = {}
    for table in filter(re.compile(source.talkers).fullmatch, files.paths):
        rows = csv.DictReader(files.read(table).decode().split("\n"), delimiter="\t", quoting=csv.QUOTE_NONE)
        talker_of |= {row["path"]: row["client_id"] for row in rows}
    groups = defaultdict(list)
    for path in files.paths:
        if (match := re.fullmatch(source.files, path)) and not re.fullmatch(source.leave_out, path):
            group = talker_of.get(PurePosixPath(path).name) if source.talkers else match[match.lastindex or 0]
            if group:
                groups[group].append(path)
    return groups


def _read_all(files: Files, paths: list[str], longest_s: float) -> Iterator[Sound]:
    """The first channel of each. Responses of several microphones would cancel in a mix."""
    for path in paths:
        data = files.read(path)
        if not data:  # a partial clone lacks it
            continue
        if path.endswith(".mat"):
            response = loadmat(io.BytesIO(data), simplify_cells=True)
            rate = int(response["air_info"]["fs"])
            yield response["h_air"][: int(longest_s * rate)], rate
        else:
            with soundfile.SoundFile(io.BytesIO(data)) as file:
                frames = int(min(file.frames, longest_s * file.samplerate))
                yield file.read(frames, "float32", always_2d=True)[:, 0], file.samplerate


def _joined(clips: Iterator[Sound], least_snr_db: float, longest_s: float) -> Iterator[Sound]:
    """One talker's clean clips end to end, at one level and without their long silences."""
    parts, rate = [], 0
    for samples, clip_rate in clips:
        frame = round(FRAME_S * clip_rate)
        frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
        powers = frames.var(axis=1)
        if not powers.any():
            continue
        floor, loud = np.percentile(powers[powers > 0], [10, 95])
        if loud < floor * 10 ** (least_snr_db / 10):
            continue
        first, last = np.flatnonzero(powers > SPEECH_RANGE * loud)[[0, -1]]
        speech = frames[max(0, first - MARGIN_FRAMES) : last + MARGIN_FRAMES].ravel() / np.sqrt(loud)
        rate = rate or clip_rate
        parts.append(soxr.resample(speech, clip_rate, rate))
        if sum(map(len, parts)) >= 0.9 * longest_s * rate:
            break
    if parts:
        speech = np.concatenate(parts)
        yield speech[: int(min(len(speech), longest_s * rate))], rate


def _pieces(sounds: Iterator[Sound]) -> Iterator[Sound]:
    for samples, rate in sounds:
        for piece in np.array_split(samples, max(1, round(len(samples) / rate / PIECE_S))):
            if piece.any():
                yield piece, rate
