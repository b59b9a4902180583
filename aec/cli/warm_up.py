"""`aec warm-up`: all the compiling, ahead of time."""

import contextlib

import click

from aec.algorithms import ALGORITHMS
from aec.errors import RunError


@click.command("warm-up", short_help="Compile everything now, so that no later run waits.")
def warm_up() -> None:
    """Compile the kernels of every command and option, as for a container image. It takes under a minute."""
    import numpy as np

    from aec.canceller import EchoCanceller
    from aec.filters.choosing import named_filter
    from aec.kernels.cache import require_kept
    from aec.live.call.delivery import Delivery
    from aec.live.call.intake import Intake
    from aec.live.call.relay import Relay
    from aec.live.devices.libpulse import Loop
    from aec.live.devices.server_card import listener
    from aec.live.transport.clocks import FedClocks
    from aec.live.transport.resampler import Resampler

    for domain, algorithms in ALGORITHMS.items():
        for algorithm in algorithms:
            EchoCanceller(domain=domain, algorithm=algorithm)
    for algorithm in ALGORITHMS["time"]:
        for silence in np.zeros(1, np.float32), np.zeros(1, np.float64):
            named_filter(algorithm, taps=64).process(silence, silence)
    Resampler(48_000, 16_000, channels=1)
    FedClocks(48_000, channels=1, step_s=0.01, backlog_s=0.1)
    with contextlib.suppress(RunError):  # only Linux has the sound server's library, and not every one
        loop = Loop()
        Relay(Intake(loop, 48_000, speakers=1, channels=2, grain=128), Delivery(48_000, margin_s=0.01), block=768)
        listener(loop)
        loop.close()
    require_kept()
    click.echo("Everything is compiled.")
