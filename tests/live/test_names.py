import pytest

from aec.errors import InputError, RunError
from aec.live import SoundCard
from aec.live.call import cables
from aec.live.devices import card
from aec.live.devices.names import Listing, choose
from aec.live.monitor import monitor


def listings(*rows):
    return [
        Listing(number=number, name=name, detail=host, inputs=inputs, outputs=outputs, rate=48_000)
        for number, (name, host, inputs, outputs) in enumerate(rows)
    ]


WINDOWS = listings(
    ("Microphone (USB)", "MME", 1, 0),
    ("Speakers (Realtek High Definiti", "MME", 0, 2),
    ("Speakers (Realtek High Definition Audio)", "Windows WASAPI", 0, 2),
    ("CABLE-A Output (VB-Audio Cable ", "MME", 2, 0),
    ("CABLE-A Input (VB-Audio Cable A", "MME", 0, 2),
    ("CABLE-B Output (VB-Audio Cable ", "MME", 2, 0),
    ("CABLE-B Input (VB-Audio Cable B", "MME", 0, 2),
)


@pytest.fixture
def windows(monkeypatch):
    for module in card, cables, monitor:
        monkeypatch.setattr(module, "list_devices", lambda: WINDOWS)


def named_cables(speaker, microphone, input_device=None):
    return cables.NamedCables(
        speaker, microphone, input_device=input_device, output_device=None, rate=None, buffer_ms=40
    )


@pytest.mark.parametrize(("wanted", "number"), [(2, 2), ("2", 2), ("speakers wasapi", 2), ("cable-b", 6), (None, 1)])
def test_a_device_is_chosen_by_number_or_by_words(wanted, number):
    assert choose(WINDOWS, wanted, "output").number == number


def test_a_whole_name_wins_over_names_that_contain_it():
    assert choose(listings(("room 2", "JACK", 1, 1), ("room", "JACK", 1, 1)), "room", "input").number == 1


def test_an_ambiguous_name_lists_its_matches_and_a_wrong_one_lists_all():
    with pytest.raises(InputError, match=r"several output .* 1 'Speakers.* 2 'Speakers[^,]*$"):
        choose(WINDOWS, "speakers", "output")
    with pytest.raises(InputError, match=r"no input device matches '1'.*Microphone.*CABLE-A.*CABLE-B"):
        choose(WINDOWS, "1", "input")
    with pytest.raises(RunError, match="no sound input device"):
        choose([], None, "input")


def test_devices_of_two_host_apis_are_refused(windows):
    with pytest.raises(InputError, match="one host API"):
        SoundCard.find("usb", "wasapi")


def test_the_app_is_told_the_cables_other_ends(windows):
    assert (
        named_cables("cable-a", "cable-b").advice
        == "'CABLE-A Input' as the speaker and 'CABLE-B Output' as the microphone"
    )


def test_cables_that_would_feed_themselves_are_refused(windows):
    with pytest.raises(InputError, match="two different cables"):
        named_cables("cable-a", "cable-a")
    with pytest.raises(InputError, match="feed itself: name a real input_device"):
        named_cables("cable-a", "cable-b", input_device="cable-b")


def test_the_monitor_knows_the_loudspeaker_under_another_name(windows):
    default = SoundCard.find()
    assert monitor.find_monitor("wasapi", default) is default
    assert monitor.find_monitor("cable-a", default).output.number == 4
