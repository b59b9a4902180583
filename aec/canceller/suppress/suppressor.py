"""Turns down the echo that the filter has left and, if asked, the room's noise."""

from typing import NamedTuple

from aec.canceller.common.dsp import Reals, mean, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.record import Record
from aec.canceller.suppress import echo_features, noise_features
from aec.canceller.suppress.analysis import Analysis, new_analysis
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.gains import Plan, keep_all, new_plan, plan_for_echo, power_left, turn_down
from aec.canceller.suppress.network import STRIDE, Network, follow_changes, infer, load_weights, new_network
from aec.canceller.suppress.noise_features import NoiseFeatures, describe_noise, new_noise_features
from aec.canceller.suppress.synthesis import Synthesis, new_synthesis, pass_through, synthesise
from aec.canceller.suppress.talk import Talk, follow_talk
from aec.kernels.jit import inlined

ONSET = 1.5  # a rise in the error's power from one block to the next, for which the last gains will not do


class SuppressorScalars(Record):
    removes_echo: bool
    removes_noise: bool
    held_blocks: int = 0  # for which the echo network's gains still hold
    noise_blocks: int = 0  # with those of digital silence, which the features do not count
    power: float = 0.0  # of the last block's error
    voice: float = 0.0  # how likely a local voice is
    talking: bool = False


class Suppressor(NamedTuple):
    analysis: Analysis
    echo_network: Network
    talk: Talk
    noise_features: NoiseFeatures
    noise_network: Network
    left: Reals  # each band's power once the echo is gone
    plan: Plan
    synthesis: Synthesis
    scalars: SuppressorScalars


def new_suppressor(framing: Framing, *, echo: bool, noise: bool) -> Suppressor:
    analysis = new_analysis(framing)
    return Suppressor(
        analysis=analysis,
        echo_network=new_network(load_weights("echo"), echo_features.FEATURES),
        talk=Talk(),
        noise_features=new_noise_features(),
        noise_network=new_network(load_weights("noise"), noise_features.FEATURES),
        left=reals(BANDS),
        plan=new_plan(),
        synthesis=new_synthesis(framing, analysis.bands),
        scalars=SuppressorScalars(removes_echo=echo, removes_noise=noise),
    )


def residual_model(suppressor: Suppressor) -> tuple[object, ...]:
    """The parts that hold what it has learned of the echo that the filter leaves."""
    return suppressor.analysis.levels.leaks, suppressor.echo_network.memory


@inlined
def suppress(suppressor: Suppressor, block: Reals, out: Reals) -> None:
    """Take in the block that has just been analysed, and put the one before it in `out`, suppressed."""
    own, analysis, plan = suppressor.scalars, suppressor.analysis, suppressor.plan
    gains, error = suppressor.echo_network.gains, analysis.seen.error
    if _time_for_a_step(own, mean(error)):
        own.voice = infer(suppressor.echo_network, analysis.features.values)
    own.talking = follow_talk(suppressor.talk, own.voice)
    removes_echo = own.removes_echo and analysis.playback.echo_possible
    if removes_echo:
        plan_for_echo(plan, gains, own.voice, error, analysis.noise)
    else:
        keep_all(plan)
    if own.removes_noise:
        _plan_for_noise(suppressor, error, own.voice * removes_echo)
    if removes_echo or own.removes_noise:
        synthesise(suppressor.synthesis, analysis.bands, plan, analysis.seen.spectra[0], block, out)
    else:
        pass_through(suppressor.synthesis, block, out)


@inlined
def _plan_for_noise(suppressor: Suppressor, error: Reals, voice: float) -> None:
    own, plan, left = suppressor.scalars, suppressor.plan, suppressor.left
    network, features = suppressor.noise_network, suppressor.noise_features
    power_left(plan, error, left)
    describe_noise(features, left, plan.gains, voice)
    if own.noise_blocks % STRIDE:
        follow_changes(network, features.changes)
    else:
        infer(network, features.values)
    own.noise_blocks += 1
    turn_down(plan, network.gains, left)


@inlined
def _time_for_a_step(own: SuppressorScalars, power: float) -> bool:
    """The echo network takes one in every STRIDE blocks, and at once when a sound sets in."""
    steps = own.held_blocks == 0 or power > ONSET * own.power
    own.held_blocks, own.power = (STRIDE if steps else own.held_blocks) - 1, power
    return steps
