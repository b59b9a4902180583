"""Choosing devices, among those of a Windows laptop with VB-Cable."""

from dataclasses import replace

import pytest

from aec.errors import InputError, RunError
from aec.live import SoundCard
from aec.live.call import cables
from aec.live.devices import card
from aec.live.devices.device import Listing
from aec.live.devices.endpoints import Endpoints
from aec.live.devices.names import choose
from aec.live.devices.windows import WASAPI, with_true_rates
from aec.live.monitor import monitor

MICROPHONE, SPEAKERS = "Microphone (USB)", "Speakers (Realtek High Definition Audio)"
ONE_CABLE = {"CABLE": "VB-Audio Virtual Cable"}
CABLE_OUTPUT = "CABLE Output (VB-Audio Virtual Cable)"
TWO_CABLES = {"CABLE-A": "VB-Audio Cable A", "CABLE-B": "VB-Audio Virtual Cable B"}


def laptop(drivers, *more_outputs, default_output=SPEAKERS):
    rates = {MICROPHONE: 16_000}
    inputs = [MICROPHONE, *(f"{cable} Output ({driver})" for cable, driver in drivers.items())]
    outputs = [f"{cable} {end} ({driver})" for cable, driver in drivers.items() for end in ("In 16ch", "Input")]
    rows = []
    for host, length, mapper in ("MME", 31, "Sound Mapper"), ("Windows DirectSound", 99, "Primary"), (WASAPI, 99, None):
        for is_input, names in (True, inputs), (False, [SPEAKERS, *outputs, *more_outputs]):
            rows += [(name, name[:length], host, is_input) for name in filter(None, [mapper, *names])]
    return with_true_rates(
        [
            Listing(
                number=number,
                name=shown,
                detail=host,
                inputs=2 * is_input,
                outputs=2 * (not is_input),
                rate=rates.get(name, 48_000) if host == WASAPI else 44_100,
                default_input=(name, host) == (MICROPHONE, WASAPI),
                default_output=(name, host) == (default_output, WASAPI),
            )
            for number, (name, shown, host, is_input) in enumerate(rows)
        ]
    )


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(devices):
        for module in card, cables, monitor:
            monkeypatch.setattr(module, "list_devices", lambda: devices)

    plug_in(laptop(TWO_CABLES))
    return plug_in


def route(speaker=None, microphone=None, **options):
    usual = {"input_device": None, "output_device": None, "rate": None, "buffer_ms": 40}
    return cables.NamedCables(speaker, microphone, **usual | options)


@pytest.mark.parametrize(
    ("wanted", "name", "host"),
    [
        (5, SPEAKERS[:31], "MME"),
        ("5", SPEAKERS[:31], "MME"),
        (None, SPEAKERS, WASAPI),
        ("speakers", SPEAKERS, WASAPI),
        (SPEAKERS, SPEAKERS, WASAPI),
        ("speakers directsound", SPEAKERS, "Windows DirectSound"),
        ("CABLE-A", "CABLE-A Input (VB-Audio Cable A)", WASAPI),
        ("CABLE-A MME", "CABLE-A Input (VB-Audio Cable A", "MME"),
        ("cable-a 16ch", "CABLE-A In 16ch (VB-Audio Cable A)", WASAPI),
    ],
)
def test_a_device_is_chosen_by_number_or_by_words(wanted, name, host):
    chosen = choose(laptop(TWO_CABLES), wanted, "output")
    assert (chosen.name, chosen.detail) == (name, host)


def test_a_whole_name_wins_over_names_that_contain_it():
    room = Listing(number=1, name="room", detail="JACK", inputs=1, outputs=1, rate=48_000)
    assert choose([replace(room, number=0, name="room 2"), room], "room", "input") == room


def test_an_ambiguous_name_lists_its_matches_and_a_wrong_one_lists_all():
    devices = laptop(TWO_CABLES, "Speakers (USB)")
    with pytest.raises(InputError, match=r"several output [^,]*'Speakers \(Realtek[^,]*, \d+ 'Speakers \(USB[^,]*$"):
        choose(devices, "speakers", "output")
    with pytest.raises(InputError, match=r"no input device matches '5'.*Microphone.*CABLE-A.*CABLE-B"):
        choose(devices, "5", "input")
    with pytest.raises(RunError, match="no sound input device"):
        choose([], None, "input")


def test_every_host_api_gets_the_devices_true_rate():
    rates = {(each.inputs > 0 and "CABLE" not in each.name, each.rate) for each in laptop(TWO_CABLES)}
    assert rates == {(True, 16_000), (False, 48_000)}


@pytest.mark.parametrize("names", [("usb mme", None), (None, "speakers mme"), ("usb", "speakers mme"), (1, "speakers")])
def test_a_host_api_that_is_named_for_one_side_holds_for_both(plug_in, names):
    found = SoundCard.find(*names)
    assert [(side.name, side.detail) for side in found.sides] == [(MICROPHONE, "MME"), (SPEAKERS[:31], "MME")]
    assert found.rate == 48_000


def test_devices_of_two_host_apis_are_refused(plug_in):
    with pytest.raises(InputError, match="one host API"):
        SoundCard.find("usb mme", "speakers wasapi")


@pytest.mark.parametrize("host", ["", " MME"])
def test_the_app_is_told_the_cables_other_ends(plug_in, host):
    advice = route(f"CABLE-A{host}", f"CABLE-B{host}").advice
    assert advice == "'CABLE-A Input' as the speaker and 'CABLE-B Output' as the microphone"


@pytest.mark.parametrize("host", ["", " MME"])
@pytest.mark.parametrize("end", ["Input", "16ch"])
def test_cables_that_would_feed_themselves_are_refused(plug_in, host, end):
    with pytest.raises(InputError, match="two different cables"):
        route("cable-a", f"cable-a {end}{host}")
    with pytest.raises(InputError, match="feed itself: name a real input_device"):
        route("cable-a", f"cable-b {end}", input_device=f"cable-b{host}")
    with pytest.raises(InputError, match="feed itself: name a real output_device"):
        route("cable-a", "cable-b", output_device=f"cable-a {end}{host}")


def test_the_only_cable_is_found_and_the_loudspeaker_is_listened_to(plug_in):
    plug_in(laptop(ONE_CABLE))
    found = route(output_device="speakers mme")
    assert found.advice == f"{SPEAKERS[:31]!r} as the speaker and 'CABLE Output' as the microphone"
    assert found.microphone_cable.output.name == "CABLE Input (VB-Audio Virtual Cable)"
    assert [(each.speaker.name, each.rate) for each in found.loopbacks()] == [(SPEAKERS, 48_000)]


@pytest.mark.parametrize("inputs", [(CABLE_OUTPUT, MICROPHONE), (MICROPHONE,), (CABLE_OUTPUT,)])
def test_both_default_loudspeakers_are_listened_to_and_the_cable_is_never_the_microphone(plug_in, inputs):
    plug_in(laptop(ONE_CABLE, "Headset"))
    found = route(endpoints=Endpoints(inputs, ("Headset", SPEAKERS)))
    assert found.card.input.name == MICROPHONE
    assert [each.speaker.name for each in found.loopbacks()] == ["Headset", SPEAKERS]
    assert found.is_microphone_cable(CABLE_OUTPUT) and not found.is_cable(MICROPHONE)


def test_a_named_device_is_kept_when_its_default_changes_but_not_when_it_goes(plug_in):
    plug_in(laptop(ONE_CABLE, "Headset"))
    before = Endpoints((MICROPHONE,), (SPEAKERS,), frozenset({MICROPHONE, SPEAKERS, "Headset"}))
    moved, unplugged = before._replace(default_outputs=("Headset",)), before._replace(present=frozenset({MICROPHONE}))
    following, named = route(endpoints=before), route(endpoints=before, output_device="speakers")
    assert [following.is_outdated(before, now) for now in (before, moved, unplugged)] == [False, True, True]
    assert [named.is_outdated(before, now) for now in (before, moved, unplugged)] == [False, False, True]


@pytest.mark.parametrize("drivers", [{}, TWO_CABLES])
def test_without_just_one_cable_its_name_is_asked_for(plug_in, drivers):
    plug_in(laptop(drivers))
    with pytest.raises(InputError, match="microphone_cable"):
        route()


def test_a_cable_that_has_become_the_default_loudspeaker_is_known_under_any_name(plug_in):
    disguised = "Speakers (2- VB-Audio Virtual Cable)"
    plug_in(laptop(ONE_CABLE, disguised, default_output=disguised))
    with pytest.raises(InputError, match="feed itself: name a real output_device"):
        route(microphone="CABLE Input")


def test_the_monitor_knows_the_loudspeaker_under_another_name(plug_in):
    default = SoundCard.find()
    assert monitor.find_monitor("speakers mme", default) is default
    assert monitor.find_monitor("cable-a", default).output.name.startswith("CABLE-A Input")
