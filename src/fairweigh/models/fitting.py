"""From checked inputs to a fitted model."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fairweigh.adjusting.adjust import adjust, unadjusted
from fairweigh.adjusting.blind import main_factors
from fairweigh.adjusting.people import People, sample
from fairweigh.adjusting.rule import Rule
from fairweigh.checks.finding import NumberedColumn
from fairweigh.checks.screening import coverage_notes, left_out_notes
from fairweigh.common.errors import InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.sampling import thinned
from fairweigh.data.values import Floats
from fairweigh.methods.base import Learned, Method
from fairweigh.modalities.base import Modality, Setup, Source
from fairweigh.modalities.sharing import shared
from fairweigh.models import diagnostics
from fairweigh.models.embedding import Erasure, collapse
from fairweigh.models.hiding import GroupAUC, hide_groups, leak_notes
from fairweigh.models.reasons import cut_off_rows
from fairweigh.models.record import Record
from fairweigh.nn.modes import generator
from fairweigh.nn.weights import digest_of
from fairweigh.training import distributed
from fairweigh.training.checkpoint import Checkpoint
from fairweigh.training.loop import Hardware, train
from fairweigh.training.network import Network
from fairweigh.training.task import Task

MOST_POOL_ROWS = 500_000
MOST_POOL_CELLS = 50_000_000


@dataclass
class Fit:
    network: Network
    rule: Rule
    erasure: Erasure | None
    record: Record
    refusal: str | None  # why the target isn't met


def usable_weights(data: Dataset, width: int, most_rows: int | None) -> Floats:
    """Keep the rows with a label or a group, and as many others as training can use."""
    most = min(MOST_POOL_ROWS, MOST_POOL_CELLS // max(width, 1))
    others = (data.label_codes < 0) & ~data.has_group
    if most_rows:
        most = max(most_rows - int((~others).sum()), most_rows // 3)
    return thinned(data.weights, [(others, most)], generator())


def prepared(modality: Modality, X: Any, setup: Setup) -> tuple[nn.Module, Source]:
    """The stem and the training rows, which no label or method affects."""

    def make() -> tuple[nn.Module, Source]:
        stem = modality.stem().to(setup.device)
        return stem, modality.source(X, stem, setup.device)

    return shared(make, setup.device, "source", X, setup) if modality.feature_width else make()


def fit(
    task: Task,
    stem: nn.Module,
    kind: type[Method],
    options: Mapping[str, Any],
    checkpoint: str | Path | None,
) -> Fit:
    fingerprint = _fingerprint(task, kind, options) if checkpoint or distributed.is_shared() else ""
    distributed.check_same(fingerprint)
    method = kind(task, options)
    start = digest_of("", method.encoder.parameters()).hex() if checkpoint else ""
    progress = Checkpoint(checkpoint, fingerprint + start, task.device)
    try:
        with distributed.dividing(method.encoder):
            history = train(method, progress, hardware(task))
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"The GPU has too little memory for batches of {task.batch_size}. Lower `batch_size`."
        ) from error
    learned, rng = method.finish(), generator()
    rows, inputs, people = _people(method, learned, rng)
    adjustment = unadjusted(people, task.goal)
    if learned.seen_since:
        people = replace(people, checked=people.checked[:0], checked_logits=people.logits[:0])
    if method.adjusts:
        adjustment = adjust(people, task.goal, adjustment, rng)
    rule = adjustment.rule(learned.head, task.goal)
    notes = [*task.modality.notes, *_data_notes(method, rows, people), *adjustment.notes]
    notes += diagnostics.weakness(adjustment, people.data)
    width, erasure = task.modality.embedding_width, None
    some = inputs[rng.permutation(len(inputs))[:500]]
    published, aucs = some[:, :width], list[GroupAUC]()
    if method.adjusts:
        erasure = Erasure.fit(rule, inputs, width, people, rng)
        if task.hides_groups:
            erasure, aucs = hide_groups(erasure, rule, inputs, people, adjustment.regression, rng)
            notes += leak_notes(aucs)
        published = erasure.layer(rule)(some)
    notes += collapse(published, some[:, width:] if task.modality.feature_width else None)
    means = np.average(people.features, axis=0, weights=people.data.weights)
    average = means.tolist() if task.modality.kinds else []
    attributes = adjustment.attributes if method.adjusts else task.data.attributes
    described = {"rows_used": len(task.labels), "learned_from": attributes}
    described["default_budget"] = adjustment.default_budget
    described["group_auc"] = list(map(asdict, aucs))
    classes = task.data.classes.tolist()
    record = Record(classes, described, average, adjustment.trade_off, notes, history)
    # The source goes on using its stem, on the device.
    encoder = method.encoder.to(task.modality.precision)
    network = Network(deepcopy(stem), encoder, len(learned.head.weights))
    network.cpu().eval().requires_grad_(False)
    if task.modality.kinds and len(classes) == 2:

        def through_network(features: Floats) -> Floats:
            return network(torch.from_numpy(features).to(task.modality.precision)).numpy()  # type: ignore[no-any-return]

        record.cut_offs = cut_off_rows(rule, people.features, people.data.weights, through_network)
    progress.remove()
    return Fit(network, rule, erasure, record, adjustment.refusal)


def _people(
    method: Method, learned: Learned, rng: np.random.Generator
) -> tuple[Tensor, Floats, People]:
    """Some rows and their inputs. The scorecard is on their features, or else their embedding."""
    task, modality = method.task, method.task.modality
    places, data = sample(task.data, modality.embedding_width + modality.feature_width, rng)
    rows = torch.from_numpy(places)
    inputs = method.inputs(rows, modality.embedding_width + modality.feature_width).numpy()
    logits = learned.head(inputs[:, : len(learned.head.weights)])
    features = np.ascontiguousarray(inputs[:, -modality.feature_width :])
    held_out = logits if learned.held_out is None else learned.held_out[places]
    checked = np.flatnonzero((data.label_codes >= 0) & ~np.isnan(held_out[:, 0]))

    def blind(risks: Floats) -> Floats:
        own = task.source.blind_proxies(rows, risks)
        return main_factors(features, risks) if own is None else own

    blocks = modality.feature_blocks()
    people = People(features, blocks, logits, data, blind, checked, held_out[checked], task.bounds)
    return rows, inputs, people


def hardware(task: Task) -> Hardware:
    if task.device.type != "cuda":
        return Hardware(task.device)
    is_deep = not task.modality.feature_width  # our own two layers gain nothing from half precision
    return Hardware(
        task.device,
        half_precision=is_deep and torch.cuda.is_bf16_supported(including_emulation=False),
        graphs=task.modality.gains_from_graphs() and not distributed.is_shared(),
    )


def _fingerprint(task: Task, kind: type[Method], options: Mapping[str, Any]) -> str:
    """Differs if the settings, the seed, or anything that is known of any row differs."""
    config = task.modality.to_config()
    settings = (version("fairweigh"), kind.__name__, options, task.epochs, task.batch_size, config)
    digest = sha256(repr((settings, task.device.type)).encode())
    for values in (torch.get_rng_state(), task.labels, task.weights, task.groups):
        digest.update(values.numpy().tobytes())
    for table in task.data.probabilities.values():
        digest.update(table.to_numpy().tobytes())
    for rows in torch.arange(len(task.labels)).split(task.modality.chunk):
        plain = task.source.plain(rows)
        cells = plain.values if plain else task.source.clean(rows).float().cpu().numpy()
        digest.update(cells.tobytes())
    if task.stream:
        task.stream.file.seek(0)
        for block in iter(partial(task.stream.file.read, 2**20), b""):
            digest.update(block)
    return digest.hexdigest()


def _data_notes(method: Method, rows: Tensor, people: People) -> Iterator[str]:
    modality, labels = method.task.modality, people.data.label_codes
    yield from left_out_notes(modality.left_out)
    if modality.features and (plain := method.task.source.plain(rows)):
        yield from diagnostics.about_columns(modality.features, plain.values, labels)
    elif modality.feature_width:
        first = [NumberedColumn("what they show", one) for one in people.features[:, :16].T]
        yield from coverage_notes(first, labels)
