"""The failures that a user can foresee. Each message is one plain sentence."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self


class Parameter(NamedTuple):
    """A parameter that a message mentions, and the value that it advises, if any."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


Wording = Callable[[list[Parameter]], str]  # of parameters that follow each other


class Message(str):
    """Text and `Parameter`s. It reads as Python, and the command line can word each parameter as its option."""

    parts: list[str | Parameter]

    def __new__(cls, *parts: str | Parameter) -> Self:
        message = super().__new__(cls, _joined(parts, lambda run: ", ".join(map(str, run))))
        message.parts = [each for part in parts for each in (part.parts if isinstance(part, Message) else [part])]
        return message

    def worded(self, word: Wording) -> str:
        return _joined(self.parts, word)


class InputError(ValueError):
    """The user's input or options are at fault. The command line exits with status 2."""

    def __init__(self, *parts: str | Parameter) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)

    @property
    def parameter(self) -> str | None:
        """The name of the parameter that the error is about."""
        return next((part.name for part in self.message.parts if isinstance(part, Parameter)), None)


class RunError(RuntimeError):
    """The machine is at fault: a lost device, a full disk. The command line exits with status 1."""


def _joined(parts: Iterable[Any], word: Wording) -> str:
    runs = itertools.groupby(parts, lambda part: isinstance(part, Parameter))
    return "".join(word(list(run)) if are_parameters else "".join(run) for are_parameters, run in runs)
