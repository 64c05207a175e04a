"""CUDA graphs, for encoders so small that their kernels take longer to launch than to run."""

import gc
from collections.abc import Callable, Iterable
from contextlib import ExitStack

import torch
from torch import Tensor

Batch = tuple[Tensor, ...]
Figures = dict[str, Tensor]
Work = Callable[[Iterable[Batch]], Figures]


class Replayed:
    """Record `work` once, then run it with one launch.

    `work` must be the same in each call, stay on the device, and take all that varies from its
    batches. The first batches of any shape run as usual, since libraries set themselves up in ways
    that can't be recorded. `work` is not kept, so that no cycle holds on to the graph's memory.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        # Autograd remembers the stream of the warm-up, and the default one can't be recorded.
        self.stream = torch.cuda.Stream(device)
        self.shapes: list[list[torch.Size]] = []
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, work: Work, batches: Iterable[Batch]) -> Figures:
        batches = list(batches)
        shapes = [[tensor.shape for tensor in batch] for batch in batches]
        if shapes != self.shapes:
            self.shapes, self.graph = shapes, None
            return self._warm_up(work, batches)
        if self.graph is None:
            self.graph = self._record(work, batches)
        for recorded, new in zip(sum(self.inputs, ()), sum(batches, ()), strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return {name: value.clone() for name, value in self.outputs.items()}

    def _record(self, work: Work, batches: list[Batch]) -> torch.cuda.CUDAGraph:
        self.inputs = [tuple(tensor.clone() for tensor in batch) for batch in batches]
        graph = torch.cuda.CUDAGraph()
        with ExitStack() as undo:
            if gc.isenabled():  # freeing an earlier graph now would spoil this one
                gc.disable()
                undo.callback(gc.enable)
            with torch.cuda.graph(graph, None, self.stream, capture_error_mode="thread_local"):
                self.outputs = work(self.inputs)
        return graph

    def _warm_up(self, work: Work, batches: list[Batch]) -> Figures:
        usual = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(usual)
        with torch.cuda.stream(self.stream):
            figures = work(batches)
        usual.wait_stream(self.stream)
        return figures
