"""The echo's exact delay, second by second, read once the far end lies roughly in place."""

from collections.abc import Sequence

import numpy as np

from aec.align.alignment import Alignment, laid
from aec.align.pieces import Piece
from aec.measure import DelayTrack, DelayTracker
from aec.measure.delay import REACH_S
from aec.measure.delay_track import fit_track
from aec.progress import Progress, no_progress
from aec.sound import BLOCK_FRAMES, BlockReader, Sound

UNMOVED = (Piece(-np.inf, np.inf, 0.0),)


def read_delays(
    *,
    far: Sound,
    mic: Sound,
    pieces: Sequence[Piece] = UNMOVED,
    reach_s: float = REACH_S,
    progress: Progress = no_progress,
) -> DelayTrack | None:
    """The echo is sought within `reach_s` of where `pieces` put the far end. The delays are as recorded."""
    rough = Alignment(moves=tuple(laid(piece, piece.later_s) for piece in pieces))
    tracker = DelayTracker(sample_rate=mic.rate, reach_s=reach_s)
    # The far file's recorder may have started first, so its sound counts past the end of the mic.
    frames = max(mic.frames, round(min(far.seconds + pieces[-1].later_s, mic.seconds + REACH_S) * mic.rate))
    far_reader = BlockReader(rough.apply(far, rate=mic.rate, frames=frames), far.channels)
    mic_reader = mic.reader()
    for start in range(0, frames, BLOCK_FRAMES):
        count = min(BLOCK_FRAMES, frames - start)
        far_block, mic_block = far_reader.read_padded(count), mic_reader.read_padded(count)
        tracker.feed(far=far_block, mic=mic_block)
        progress((start + count) / frames)
    if (track := tracker.finish()) and rough.changes_far:
        index = np.searchsorted([move.start_s for move in rough.moves[1:]], track.times_s - track.delays_ms / 1000)
        shifts = np.array([round(move.later_s * mic.rate) for move in rough.moves])
        track = fit_track(track.times_s, track.delays_ms + 1000 * shifts[index] / mic.rate)
    return track
