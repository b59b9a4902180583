from aec.live import SoundCard
from aec.live.devices.device import Listing
from aec.live.transport.slack import Slack

SERVER = Listing(number=0, name="pulse", detail="ALSA", inputs=2, outputs=2, rate=48_000)


def changes(troubled, direction="output"):
    """When, in an hour, the buffers change and to what. `troubled(second, card)` says whether there is trouble."""
    slack, found = Slack(SoundCard(input=SERVER, output=SERVER, rate=48_000)), {}
    for second in range(3600):
        if slack.grow(direction, second) if troubled(second, slack.device) else slack.shrink(second):
            found[second] = slack.device.server_input_ms, slack.device.buffer_ms
    return found


def test_accidents_cost_no_delay():
    assert not changes(lambda second, _: second % 100 < 2)


def test_a_bad_spell_costs_delay_only_until_it_is_over():
    found = changes(lambda second, _: second in (10, 15, 20, 25))
    assert found == {15: (30, 80), 20: (30, 160), 85: (30, 80), 145: (30, 40)}


def test_a_device_that_needs_its_longer_buffer_is_seldom_tried_without_it():
    found = changes(lambda second, card: card.server_input_ms < 60 and second % 5 == 1, "input")
    assert found == {6: (60, 40), 66: (30, 40), 71: (60, 40), 551: (30, 40), 556: (60, 40)}


def test_a_backlog_from_reopening_is_not_blamed_on_the_shorter_output():
    slack = Slack(SoundCard(input=SERVER, output=SERVER, rate=48_000))
    changed = slack.grow("output", 0), slack.grow("output", 5), slack.shrink(65), slack.grow("input", 65.5)
    assert changed == (False, True, True, False)
