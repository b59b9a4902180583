"""`aec simulate`: a test scene whose truth is known."""

from pathlib import Path
from typing import Any

import click

from aec.cli import options
from aec.cli.printing import print_json, print_summary, print_table, progress_bar
from aec.errors import InputError
from aec.settings import require_between

_MATERIAL = {"speech": "speech", "noise": "noise", "music": "music", "room": "rooms", "loudspeaker": "loudspeakers"}


def _sounds(name: str, text: str) -> Any:
    return click.option(f"--{name}", type=options.PATH, multiple=True, metavar="PATH", help=text)


def _list_troubles(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from aec.simulate.troubles import STAGES, TROUBLES

        rows = [[name, stage] for stage in STAGES for name in TROUBLES if TROUBLES[name].stage == stage]
        print_table(["Trouble", "Acts on"], rows)
        context.exit()


@click.command(short_help="Make a test call whose truth is known.")
@click.option("-o", "--out", "folder", type=options.PATH, metavar="DIR", required=True, help="Write the files here.")
@click.option("--seed", type=int, metavar="N", help="Draw a whole call by chance, with its devices and troubles.")
@click.option("--plain", is_flag=True, help="With --seed: draw only the talk and the room of an ordinary call.")
@click.option("--duration", type=float, default=30, show_default=True, metavar="S", help="In seconds.")
@click.option("--rate", type=int, default=16_000, show_default=True, metavar="HZ", help="The sample rate.")
@click.option("--delay-ms", type=float, metavar="MS", help="How late the echo is.  [default: 50]")
@click.option("--drift-ppm", type=float, metavar="PPM", help="How fast that delay grows.")
@click.option("--reverberation-s", type=float, metavar="S", help="The time to fall by 60 dB.  [default: 0.3]")
@click.option("--distortion", metavar="KIND", help="Of the loudspeaker: soft, hard, lopsided, cone or rattle.")
@click.option("--headroom-db", type=float, metavar="DB", help="Distort from this far over the far end's mean level.")
@click.option(
    "--double-talk", type=float, metavar="SHARE", help="Of each far turn that is talked over.  [default: 0.3]"
)
@click.option("--voice-db", type=float, metavar="DB", help="The local voice over the echo.  [default: 0]")
@click.option("--noise-db", type=float, metavar="DB", help="The room's noise over the echo.  [default: -45]")
@click.option("--path-change-s", type=float, metavar="S", help="Move the loudspeaker at this time.")
@click.option("--trouble", multiple=True, metavar="NAME", help="Add this trouble.")
@click.option("--without", multiple=True, metavar="NAME", help="Leave this trouble out.")
@click.option("--troubles", is_flag=True, is_eager=True, expose_value=False, callback=_list_troubles, help="List all.")
@_sounds("speech", "Your own talkers: a file or a folder, as for the next four.")
@_sounds("noise", "The room's noise.")
@_sounds("music", "What the far end plays, in place of speech.")
@_sounds("room", "A room's impulse response.")
@_sounds("loudspeaker", "A loudspeaker's impulse response.")
@options.json_option
@options.force_option
def simulate(
    *, folder: Path, seed: int | None, plain: bool, duration: float, as_json: bool, force: bool, **given: Any
) -> None:
    """Write far.wav, mic.wav, the local voice alone as near.wav, and truth.json.

    \b
      aec simulate -o scene
      aec simulate -o hard --delay-ms 400 --drift-ppm 100 --distortion soft --trouble mic_gain_control
      aec simulate -o random --seed 7 --speech talkers/ --room rooms/

    Sounds that you do not give are synthesised. With --seed, whatever no option sets is drawn, and the defaults
    below do not apply.
    """
    from aec.files.simulating import FILES, simulate_files
    from aec.simulate import PLAIN, Material
    from aec.simulate.material import audio_files
    from aec.simulate.options import MAX_SECONDS

    require_between("duration", duration, 1, MAX_SECONDS)
    if given["room"] and given["reverberation_s"] is not None:
        raise InputError("--room has a reverberation of its own, so it takes no --reverberation-s")
    places = {field: given.pop(name) for name, field in _MATERIAL.items()}
    troubles = dict.fromkeys(given.pop("trouble"), 1) | dict.fromkeys(given.pop("without"), 0)
    job = (PLAIN if plain or seed is None else {}) | {name: value for name, value in given.items() if value is not None}
    job |= {"far_end": "music"} if places["music"] else {}
    job |= {"talk": "replies"} if "double_talk" in job else {}
    with progress_bar("Simulating") as progress:
        truth = simulate_files(
            folder,
            seed or 0,
            Material.read(**places),
            seconds=duration,
            troubles=troubles,
            as_recorded=True,
            inputs=[file for paths in places.values() for path in paths for file in audio_files(path)],
            force=force,
            progress=progress,
            **job,
        )
    if as_json:
        print_json(truth)
    else:
        rows = {name: str(value) for name, value in truth.items() if not isinstance(value, bool)}
        print_summary(
            {"Wrote": f"{', '.join(FILES)} in {folder}", **rows, "troubles": ", ".join(truth["troubles"]) or "none"}
        )
