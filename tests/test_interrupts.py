import signal

import click
import pytest
from click.testing import CliRunner

from aec.cli import main


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 1), (signal.SIGTERM, 128 + signal.SIGTERM)])
def test_a_signal_that_lands_in_a_destructor_still_stops_the_command(monkeypatch, number, status):
    class Unlucky:
        def __del__(self):
            signal.raise_signal(number)

    @click.command()
    def record():
        pair = Unlucky(), Unlucky()
        del pair  # what is raised again lands in the second destructor
        click.echo("went on")

    monkeypatch.setitem(main.commands, "record", record)
    result = CliRunner().invoke(main, ["record"])
    assert (result.exit_code, result.stdout) == (status, "")
