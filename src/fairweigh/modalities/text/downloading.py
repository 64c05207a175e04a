"""A sentence encoder from the model hub or a folder, through sentence-transformers."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from torch import nn
from transformers.utils import logging

from fairweigh.common.errors import FairweighWarning, InputError, listing
from fairweigh.modalities.text.transformer import (
    ARCHITECTURES,
    MOST_TOKENS,
    POOLINGS,
    PROBE,
    Recipe,
    Running,
    Transformer,
    own_settings,
)

LEAST_VOCABULARY = 0.9  # of the tokens that have weights. A few rows are often left spare.


def download(name: str, prompt: str | None) -> Transformer:
    """Its copy, once that has proved to give what the original gives."""
    original = _original(name)
    if prompt is None:
        prompt = original.prompts.get(original.default_prompt_name or "classification") or ""
    first, *later = original
    architecture = getattr(getattr(first, "config", None), "model_type", None)
    tokenizer = getattr(getattr(first, "tokenizer", None), "backend_tokenizer", None)
    pooling = getattr(later[0], "pooling_mode", None) if later else None
    unfit = InputError(
        f'The encoder "{name}" is of a kind that a model file can\'t hold. Choose a transformer '
        f"with one way of pooling, built on one of {listing(ARCHITECTURES, most=20)}."
    )
    if architecture not in ARCHITECTURES or pooling not in POOLINGS or tokenizer is None:
        raise unfit
    if fault := _missing_part(name, first):
        raise InputError(f'The encoder "{name}" is incomplete: {fault}. Copy or fetch it again.')
    if len(first.tokenizer.tokenize(prompt)) > _window(first) // 2:
        raise InputError(
            f'The `prompt` takes over half of what "{name}" reads at once. Shorten it.'
        )
    dense = [module for module in later if isinstance(getattr(module, "linear", None), nn.Linear)]
    recipe = Recipe(
        architecture,
        own_settings(architecture, json.loads(first.config.to_json_string(use_diff=False))),
        len(tokens := tokenizer.to_str().encode()),
        prompt,
        *_special_tokens(first.tokenizer),
        _window(first),
        pooling,
        later[0].include_prompt or not prompt,
        [(d.in_features, d.out_features, type(d.activation_function) is nn.Tanh) for d in dense],
    )
    with torch.device("meta"):
        copy: Any = Transformer(recipe)
    state = {f"body.{key}": value for key, value in first.auto_model.state_dict().items()}
    for place, module in enumerate(dense):
        weight, bias = module.linear.weight, module.linear.bias
        state[f"dense.{place}.0.weight"] = weight
        state[f"dense.{place}.0.bias"] = torch.zeros(len(weight)) if bias is None else bias
    needed = copy.layers.state_dict()
    if not needed.keys() <= state.keys():
        raise unfit
    probed = original.encode(PROBE, prompt=prompt, convert_to_tensor=True, show_progress_bar=False)
    state = {key: state[key].detach().to(like.dtype) for key, like in needed.items()}
    copy.hold(state, tokens, probed / probed.norm())
    if not Running(copy, torch.device("cpu")).is_faithful():
        raise unfit
    return copy  # type: ignore[no-any-return]


def _original(name: str) -> Any:
    try:
        with _quietly(), torch.random.fork_rng([]):
            return SentenceTransformer(
                name, device="cpu", trust_remote_code=False, model_kwargs={"dtype": torch.float32}
            )
    except Exception as error:  # each library that reads one of its files raises its own kind
        raise InputError(
            f'The encoder "{name}" could not be opened. Give a folder that holds a whole '
            "sentence-transformers model, or the name of one on huggingface.co, which is fetched "
            "once and so needs a connection. A model that brings its own code is refused. To do "
            'without one, set `encoder="ngrams"`.'
        ) from error


def _missing_part(name: str, first: Any) -> str | None:
    """What the libraries would make up in silence: a vocabulary, a pooling or weights."""
    tokens, embedded = len(first.tokenizer), first.config.vocab_size
    if tokens < LEAST_VOCABULARY * embedded:
        fault = f"its vocabulary has {tokens:,} tokens, and its weights are for {embedded:,}"
        if set(first.tokenizer(PROBE)["input_ids"]) <= set(first.tokenizer.all_special_ids):
            return fault
        warnings.warn(f'The encoder "{name}" may be incomplete: {fault}.', FairweighWarning, 2)
    folder = Path(name)
    if not folder.is_dir():
        return None
    if any(folder.glob("*_Pooling")) and not (folder / "modules.json").exists():
        return "it has no modules.json"
    with _quietly(), torch.random.fork_rng([]):
        _, loading = type(first.auto_model).from_pretrained(
            first.config.name_or_path, output_loading_info=True
        )
    # The pooler is a head for other tasks, which no sentence's vector passes through.
    absent = sorted(key for key in loading["missing_keys"] if not key.startswith("pooler."))
    return f"it has no weights for {listing(absent, most=3)}" if absent else None


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the library's bar for reading weights, which it draws even into a log file."""
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]


def _special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Those that it puts before a text, and after."""
    marked = tokenizer(PROBE, return_special_tokens_mask=True)
    ids, special = marked["input_ids"], marked["special_tokens_mask"]
    return ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]


def _window(first: Any) -> int:
    """RoBERTa and its kin keep their first two positions for padding."""
    return int(min(first.max_seq_length, first.config.max_position_embeddings - 2, MOST_TOKENS))
