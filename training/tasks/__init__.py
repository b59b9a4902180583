"""What each network learns. A task's module has its sizes, and three functions.

`example` simulates the arrays that are stored, with a row for each block. `lesson` turns them into inputs and targets
each time that they are drawn. `loss` scores the network's output on a batch of lessons, term by term.
"""

from training.tasks import echo, noise

TASKS = {"echo": echo, "noise": noise}
