"""Pre-training on a teacher's risks (rows, classes), which cover unlabelled rows too."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from fairweigh.methods.base import Method
from fairweigh.training.batches import Batches, capped
from fairweigh.training.graphs import Batch
from fairweigh.training.loop import Phase, Step

TEACHING_PASSES, TUNING_PASSES = 6, 12
TEACHING_RATE = 1e-2
TUNING_RATE = 4e-3  # times the weights' usual size, which differs widely between published models


def teaching_phase(method: Method, rows: Tensor, risks: Tensor) -> Phase:
    """For small layers above fixed features."""
    task = method.task
    batches = Batches(torch.arange(len(rows)), task.batch_size)

    def draw(number: int) -> Batch:
        places = batches[number]
        return task.source.clean(rows[places]), task.to_device(risks[places])

    steps = capped(TEACHING_PASSES * batches.per_pass, least=30)
    return Phase("Pre-training", steps, TEACHING_RATE, draw, partial(_step, method), decays=True)


def tuning_phase(method: Method, rows: Tensor, risks: Tensor) -> Phase:
    """For a whole pretrained encoder. It sees views, and half are of labelled rows."""
    task, labelled = method.task, method.draw_labelled.rows
    batches = Batches(torch.arange(len(rows)), task.batch_size // 2)

    def truth(known: Tensor) -> Tensor:
        return functional.one_hot(task.labels[known], task.classes).float()

    def draw(number: int) -> Batch:
        known, places = method.draw_labelled(batches.size), batches[number]
        views = task.source.views(torch.cat([known, rows[places]]))
        return views, task.to_device(torch.cat([truth(known), risks[places]] * 2))

    has_label = torch.isin(rows, labelled)
    risks = risks.index_put((has_label,), truth(rows[has_label]))
    weights = (value.detach() for value in method.encoder.parameters() if value.ndim > 1)
    usual = torch.stack([value.square().mean().sqrt() for value in weights]).median().item()
    steps = capped(TUNING_PASSES * len(labelled) // batches.size, least=200)
    step = partial(_step, method)
    return Phase("Pre-training", steps, TUNING_RATE * usual, draw, step, decays=True)


def _step(method: Method, inputs: Tensor, risks: Tensor) -> Step:
    loss = method.head_losses(method.encoder(inputs), risks).mean()
    return Step(loss, {"teacher_loss": loss})
