"""What each network learns. A task's module has its sizes, and two functions.

`example` simulates one or more calls, each as arrays with a row for each of the network's steps. `loss` scores the
network's output on a batch of them, term by term.
"""

from training.tasks import echo, noise

TASKS = {"echo": echo, "noise": noise}
