"""The default: an encoder and a head that learn from a teacher, or else from their own guesses."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fairweigh.data.values import Floats
from fairweigh.methods.base import Learned
from fairweigh.methods.paper import Paper
from fairweigh.methods.self_training import SelfTraining
from fairweigh.methods.teaching import Centred, teaching_phases, tuning_phase
from fairweigh.modalities.base import Source
from fairweigh.nn.modes import generator
from fairweigh.risk.distilling import distil, distil_within
from fairweigh.risk.linear import Linear
from fairweigh.risk.teacher import ALWAYS_TRAIN, Examples, Lesson, assign_folds, teach
from fairweigh.training.batches import Draws
from fairweigh.training.graphs import Batch
from fairweigh.training.loop import STRIDE, Phase, Step
from fairweigh.training.task import Task

MOST_TAUGHT_ROWS = 200_000
MOST_HELD_ROWS = 1000  # kept from a whole encoder, to calibrate it


class Fair(Paper):
    """Algorithm 1 follows only where one of its own options is set."""

    # At the paper's rate, Algorithm 1 undoes much of what the teacher taught.
    defaults: ClassVar[dict[str, Any]] = {
        **Paper.defaults,
        "learning_rate": 3e-5,
        "contrast": 1.0,  # times the usual weight of the contrastive loss
    }
    scratch_defaults: ClassVar[dict[str, Any]] = {}
    learns_from_groups = adjusts = True

    def __init__(self, task: Task, options: Mapping[str, Any]) -> None:
        super().__init__(task, options)
        given = {name for name, value in options.items() if value is not None}
        if not self.options["reweight"]:
            given.discard("reweight")
        self.reweights = bool(given - {"temperature", "contrast"})
        self.width = task.modality.embedding_width + task.modality.feature_width
        self.population = self.sample_everyone()
        self.taught = self._labelled_sample()
        self.folds = assign_folds(task.labels[self.taught].numpy())
        self.steering = task.modality.last_layers(self.encoder)
        self.self_training: SelfTraining | None = None
        if self.fine_tunes:
            self._hold_out()
            self.lesson = self._teach(task.source.pretrained())
        elif task.modality.feature_width or task.source.plain(self.taught[:1]):
            self.lesson = self._teach(task.source)
        else:
            self.self_training = SelfTraining(self, self._hold_out())
        if task.modality.feature_width:
            self.source = Centred(task.source, self.population[: task.modality.chunk])

    def _labelled_sample(self) -> Tensor:
        """Labelled rows for the teacher, with every class among them."""
        task = self.task
        firsts = task.labelled[np.unique(task.labels[task.labelled], return_index=True)[1]]
        rows = self.sample(task.labelled, MOST_TAUGHT_ROWS)
        return torch.cat([rows, firsts[~torch.isin(task.labels[firsts], task.labels[rows])]])

    def _hold_out(self) -> Tensor:
        """Keep one fold from the encoder, which is too sure of any label that it has seen."""
        self.folds[(self.folds != 0) | ((self.folds == 0).cumsum() > MOST_HELD_ROWS)] = ALWAYS_TRAIN
        held, labelled = self.taught[self.folds == 0], self.task.labelled
        self.draw_labelled = Draws(labelled[~torch.isin(labelled, held)], self.task.weights)
        return held

    def phases(self) -> Iterable[Phase]:
        if self.self_training:
            yield from self.self_training.phases()
        elif self.fine_tunes:
            yield tuning_phase(self, self.population, torch.from_numpy(self.lesson.risks))
        else:
            yield from teaching_phases(self, self.population, torch.from_numpy(self.lesson.risks))
        if self.reweights:
            yield self.reweighting_phase()

    def contrast(self, embeddings: Tensor) -> Tensor:
        return super().contrast(embeddings) * float(self.options["contrast"])

    def draw(self, number: int) -> Batch:
        labelled = () if number % STRIDE else self.labelled_batch(self.task.batch_size)
        return *self.draw_views(number), *labelled

    def step(self, views: Tensor, *labelled_batch: Tensor) -> Step:
        """Algorithm 1's step, with one labelled gradient for each stride of steps."""
        if labelled_batch:
            self.direction, self.labelled = self.labelled_pass(*labelled_batch)
        step = self.reweighted(views, self.direction)
        loss = step.loss + self.labelled.loss if labelled_batch else step.loss
        return Step(loss, step.figures | self.labelled.figures, step.idle)

    def _examples(self, rows: Tensor, source: Source | None) -> Examples:
        if source is None:
            return Examples(self.inputs(rows, self.width).numpy())
        parts = [source.clean(part).float().cpu() for part in rows.split(self.task.modality.chunk)]
        features, plain = torch.cat(parts).numpy(), source.plain(rows)
        if plain is None:
            return Examples(features)
        return Examples(features, plain.values, plain.categorical, plain.apart)

    def _teach(self, source: Source | None) -> Lesson:
        """From a source's features, or else from the embedding."""
        task, rows = self.task, self.taught
        labels, weights = task.labels[rows].numpy(), task.weights[rows].numpy()
        asked = self._examples(self.population, source)
        return teach(self._examples(rows, source), labels, weights, self.folds, asked, generator())

    def finish(self) -> Learned:
        own = self.self_training
        head, logits = own.calibrated() if own else self._distilled()
        held_out = np.full((len(self.task.labels), self.task.classes), np.nan)
        held_out[self.taught.numpy()[self.folds != ALWAYS_TRAIN]] = logits
        return Learned(head, held_out, bool(own and own.sees_held))

    def _distilled(self) -> tuple[Linear, Floats]:
        """A head that gives the teacher's risks, and the teacher's logits for its held-out rows."""
        task = self.task
        if isinstance(self.source, Centred):
            self.source.fold_into(self.encoder)
        lesson = self._teach(None) if self.fine_tunes else self.lesson
        inputs = self.inputs(self.population, self.width).numpy()
        width = task.modality.embedding_width
        if lesson.only:  # with few rows, the other inputs would only add their noise
            inputs[:, :width] = inputs[:, width + lesson.only :] = 0
        if task.bounds is None:
            return distil(inputs, lesson.logits), lesson.held_out_logits
        # The encoder may bend any column, so a monotone head takes the features alone.
        (selected,) = task.goal.judged
        weights, offsets = distil_within(inputs[:, width:], lesson.logits, task.bounds, selected)
        return Linear(np.pad(weights, [(width, 0), (0, 0)]), offsets), lesson.held_out_logits
