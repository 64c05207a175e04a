"""One fit across the processes that `torchrun` starts.

Every process holds the same data and draws the same batches. Each runs the encoder on its own share
of a batch, and gathers the others' embeddings and tangents. So the negatives and the weights are
taken over the whole batch, and no method needs to know that there are several processes.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch import distributed as dist

from fairweigh.common.errors import InputError

T = TypeVar("T")
_joined = ContextVar("joined", default=False)


@contextmanager
def together() -> Iterator[None]:
    """Under `torchrun`, share each `fit` in this block among the processes. Else do nothing."""
    with ExitStack() as stack:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            if gpus := torch.cuda.is_available() and torch.cuda.device_count():
                torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
            if not dist.is_initialized():
                # NCCL takes no CPU tensors, and refuses processes that share a GPU.
                enough = gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
                dist.init_process_group("cpu:gloo,cuda:nccl" if enough else "gloo")
                stack.callback(dist.destroy_process_group)
            stack.callback(_joined.reset, _joined.set(True))
        yield


def is_shared() -> bool:
    return _joined.get()


def leads() -> bool:
    return not _joined.get() or dist.get_rank() == 0


def from_leader(value: T) -> T:
    """The first process's value, in every process."""
    holder = [value]
    if _joined.get():
        dist.broadcast_object_list(holder)
    return holder[0]


def check_same(fingerprint: str) -> None:
    if _joined.get():
        found = [fingerprint] * dist.get_world_size()
        dist.all_gather_object(found, fingerprint)
        if len(set(found)) > 1:
            raise InputError("Every process must be given the same data and the same settings.")


@contextmanager
def dividing(encoder: nn.Module) -> Iterator[None]:
    """Split each of the encoder's batches among the processes, and sum its gradients."""
    if not _joined.get():
        yield
        return
    rank, world, sizes = dist.get_rank(), dist.get_world_size(), []
    _copy_leaders(encoder.parameters())  # a user's own module may start from other weights in each

    def take_share(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        (batch,) = inputs
        sizes.append(len(batch))
        # Equal shares, with repeats at the end, keep the processes' random states in step.
        share = -(-len(batch) // world)
        own = torch.arange(rank * share, (rank + 1) * share, device=batch.device)
        return batch[own % len(batch)]

    def gather(_: nn.Module, inputs: tuple[Tensor], share: Tensor) -> Tensor:
        whole: Tensor = _Gather.apply(share)
        return whole[: sizes.pop()]

    with ExitStack() as stack:
        stack.enter_context(encoder.register_forward_pre_hook(take_share))
        stack.enter_context(encoder.register_forward_hook(gather))
        for parameter in encoder.parameters():
            if parameter.requires_grad:
                stack.enter_context(parameter.register_hook(_summed))
        yield
    # BatchNorm's running statistics come from each process's own shares.
    _copy_leaders(encoder.buffers())


@torch.no_grad()
def _copy_leaders(values: Iterable[Tensor]) -> None:
    for value in values:
        sent = value.detach().contiguous()
        dist.broadcast(sent, src=0)
        value.copy_(sent)


def _summed(gradient: Tensor) -> Tensor:
    total = gradient.contiguous().clone()
    dist.all_reduce(total)
    return torch.empty_like(gradient).copy_(total)


def _gathered(share: Tensor) -> Tensor:
    shares = [share.new_empty(share.shape) for _ in range(dist.get_world_size())]
    dist.all_gather(shares, share.contiguous())
    return torch.cat(shares)


class _Gather(torch.autograd.Function):
    """Every process computes the same loss, so each needs only its own slice of the gradient."""

    @staticmethod
    def forward(ctx: Any, share: Tensor) -> Tensor:
        return _gathered(share)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        return _gathered(tangents[0])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0].chunk(dist.get_world_size())[dist.get_rank()]
