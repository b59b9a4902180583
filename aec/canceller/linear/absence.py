"""Is there a microphone? A mute, a gate and a lost packet all leave far less sound than the echo that is due.

Such a stretch says nothing of the echo path. So the far end's history moves on, nothing is subtracted and nothing is
learned, and the echo is gone from the first sample after it. A muted loudspeaker in a quiet room counts too, until
someone speaks.
"""

from aec.canceller.common.dsp import Reals, crossover, dot
from aec.canceller.common.record import Record
from aec.canceller.common.units import fading
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

CELLS = 4  # in a block, each of which is judged for itself
ABSENT_SHARE = 0.01  # of the echo's energy
ECHO_LEFTOVER = 0.5  # sound of which the estimate leaves less than this share is echo, however faint
MEMORY = fading(0.5) ** (1 / CELLS)
TURNED_DOWN = 0.5  # the correlation with the estimate, from which faint sound is the echo itself


class Absence(Record):
    absent: bool = False  # in the last cell
    echo_peak: float = 0.0  # since the mic went, which carries the absence through the far end's pauses
    mic: float = 0.0  # this and the next two: smoothed products of the mic and the estimate in faint cells
    cross: float = 0.0
    echo: float = 0.0


@kernel
def mask_absence(absence: Absence, state: EchoState, raw: Reals, mic: Reals, steady: Reals, nimble: Reals) -> None:
    """Where the mic is absent, make both filters' errors equal to it. `raw` is `mic` without the emphasis."""
    absent_cells = 0
    for cell in range(CELLS):
        start, stop = cell * len(mic) // CELLS, (cell + 1) * len(mic) // CELLS
        was_absent = absence.absent
        silent = state.found and dot(raw[start:stop], raw[start:stop]) == 0
        faint = _is_faint(absence, state, mic[start + 1 : stop], steady[start + 1 : stop])
        absence.absent = silent or faint
        absent_cells += absence.absent
        if absence.absent or was_absent:
            end = stop if absence.absent else start + crossover(mic[start:stop], steady[start:stop])
            for error in (steady, nimble):
                copy(mic[start:end], error[start:end])
                if absence.absent != was_absent:  # the emphasis makes a click of the edge
                    error[start if absence.absent else end] = 0
    state.interrupted = absent_cells > 0
    state.absent_blocks = state.absent_blocks + 1 if absent_cells == CELLS else 0


@kernel
def _is_faint(absence: Absence, state: EchoState, mic: Reals, error: Reals) -> bool:
    heard, left = dot(mic, mic), dot(error, error)
    cross = heard - dot(mic, error)
    echo = left - heard + 2 * cross
    fading = MEMORY if state.far_active else 1.0
    absence.echo_peak = max(echo, fading * absence.echo_peak if absence.absent else 0.0)
    if not state.has_kept or heard >= ABSENT_SHARE * absence.echo_peak or left < ECHO_LEFTOVER * heard:
        return False
    absence.mic, absence.cross = MEMORY * absence.mic + heard, MEMORY * absence.cross + cross
    absence.echo = MEMORY * absence.echo + echo
    return absence.cross <= TURNED_DOWN * (absence.mic * absence.echo) ** 0.5
