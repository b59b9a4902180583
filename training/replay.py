"""A step is a thousand small operations, which a GPU finishes sooner than Python can ask for them one by one."""

from collections.abc import Callable

import torch
from torch import Tensor

REHEARSALS = 3  # in which the libraries and the optimisers allocate what they keep


class Replayed:
    """Records a function of tensors as a CUDA graph. It must not branch on their values, or copy from the host."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._calls = function, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, *inputs: Tensor) -> None:
        self._calls += 1
        if self._calls <= REHEARSALS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._function(*inputs)
            torch.cuda.synchronize()
            return
        if self._calls == REHEARSALS + 1:
            self._inputs = [each.clone() for each in inputs]
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._function(*self._inputs)
        for recorded, given in zip(self._inputs, inputs, strict=True):
            recorded.copy_(given)
        self._graph.replay()
