"""The failures that a user can foresee. Each message is one plain sentence."""


class InputError(ValueError):
    """The user's input or options are at fault. The command line exits with status 2."""


class RunError(RuntimeError):
    """The machine is at fault: a lost device, a full disk. The command line exits with status 1."""
