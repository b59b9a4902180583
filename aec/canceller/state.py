"""What is known of the echo. Every stage asks this one record.

Each group of fields is written by the file that its heading names, and by others only where a comment says so.
"""

from aec.canceller.common.record import Record


class EchoState(Record):
    """Energies are sums over a block. The far end's delay is counted from the mic's block, lookahead included."""

    blocks: int = 0  # so far (pipeline.py)

    # Does the loudspeaker play? (linear/levels.py)
    far_active: bool = False  # whether its sound is due at the mic
    far_due_blocks: int = -1  # until sound that has been played is due; -1 if there is none

    # Is there a microphone? (linear/absence.py)
    absent_blocks: int = 0  # in a row without one. Nothing is learned from them
    interrupted: bool = False  # whether any part of this block lacks it

    # Is the filter good? (linear/weighing.py)
    # After a jump, pipeline.py clears the suspicion. When the caller doubts the delay, steering.py starts a misfit.
    mic_energy: float = 0.0  # smoothed, like what the steady and the nimble filter leave of it
    steady_energy: float = 0.0
    nimble_energy: float = 0.0
    reduction: float = 0.0  # from -1 to 1; positive if the steady filter has lately made most blocks quieter
    working_blocks: int = 0  # in a row, in which it has halved the mic's energy
    explains: bool = False  # whether it has taken most of this block away
    suspect_blocks: int = 0  # since it began to leave far more than it usually does
    has_kept: bool = False  # whether a filter has worked for long enough to be kept
    usual_share: float = 1.0  # of the mic's energy, that the kept filter left
    misfit_blocks: int = 0  # since the kept filter stopped fitting; zero while it fits
    locked: bool = False  # the verdict: an echo path is known and still fits

    # Where is the echo? (delay/locator.py)
    # placement.py sets `found` and the span of lags as it moves the filters, and reads `lag` off a filter that works.
    # pipeline.py adds the drift to `lag`.
    found: bool = False  # whether its waveform has ever been matched
    lag: float = 0.0  # of its strongest arrival, in samples; a best guess until it is found
    first_lag: int = 0  # this and the next: the blocks of lag that are known to hold echo
    last_lag: int = 0
    drift: float = 0.0  # the samples by which the lag grows in each sample

    # What does the caller know? (steering.py)
    slip: int = 0  # if packets may be lost unseen, the samples that each is a multiple of

    # What do the filters cover? (placement.py)
    partitions: int  # their length in blocks
