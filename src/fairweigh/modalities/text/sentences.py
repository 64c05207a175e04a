"""The sentence encoder that a fit asks for, and its vectors, each worked out once."""

import re
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from hashlib import sha256
from importlib.util import find_spec
from os import PathLike
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fairweigh.common.errors import InputError, listing, missing_extra
from fairweigh.common.progress import track
from fairweigh.data.texts import parts
from fairweigh.data.values import Floats
from fairweigh.modalities import cache
from fairweigh.modalities.base import Setup
from fairweigh.modalities.sharing import shared
from fairweigh.nn.modes import read_device
from fairweigh.nn.weights import digest_of

if TYPE_CHECKING:
    from fairweigh.modalities.text.transformer import Running, Transformer

DEFAULT = "intfloat/e5-small-v2"
NGRAMS = "ngrams"  # as `encoder`, it asks for none
# These were trained with this before every text, and their files don't say so.
E5, E5_PROMPT = r"intfloat/(multilingual-)?e5-(small|base|large)(-v2)?", "query: "
REMEMBERED = 2**17  # texts, whose vectors take 200 MB
STEP_CHARACTERS, MOST_STEP_TEXTS = 2**16, 4096  # for one step of the progress bar, on a CPU


def has_extra() -> bool:
    return find_spec("sentence_transformers") is not None


class Sentences(nn.Module):
    """It remembers its latest vectors, though never in a file or a pickle."""

    def __init__(self, name: str, transformer: "Transformer") -> None:
        super().__init__()
        self.name, self.transformer, self.width = name, transformer, transformer.width
        self._work = _Work()
        self.register_load_state_dict_post_hook(_try_out)  # type: ignore[no-untyped-call]

    @classmethod
    def asked_for(cls, setup: Setup) -> Self | None:
        """None for the n-grams alone, which is also the default without the extra."""
        encoder, options = setup.encoder, setup.options or {}
        if not isinstance(encoder, str | PathLike | None) or setup.augmentation:
            raise InputError(
                f'With `text`, `encoder` must be a model\'s name, its folder or "{NGRAMS}", and '
                "there is no use for `augmentation`."
            )
        if not isinstance(options, Mapping) or not isinstance(options.get("prompt", ""), str):
            raise InputError('With `text`, `encoder_options` is a dict such as {"prompt": "…"}.')
        if unknown := set(options) - ({"prompt"} if encoder != NGRAMS else set()):
            raise InputError(
                f"This encoder has no use for {listing(unknown)} in `encoder_options`."
            )
        if encoder == NGRAMS or not (encoder or options or has_extra()):
            return None
        if not has_extra():
            raise missing_extra("text")
        from fairweigh.modalities.text.downloading import download  # slow to import

        name = str(encoder or DEFAULT)
        prompt = options.get("prompt", E5_PROMPT if re.fullmatch(E5, name) else None)
        return shared(lambda: cls(name, download(name, prompt)), setup.device, name, prompt)

    def to_config(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self.transformer.recipe)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        name, recipe = str(config["name"]), {k: v for k, v in config.items() if k != "name"}
        if not has_extra():
            raise InputError(f'This model reads text with "{name}". {missing_extra("text")}')
        from fairweigh.modalities.text.transformer import Recipe, Transformer

        return cls(name, Transformer(Recipe(**recipe)))

    def forward(self, texts: list[str], device: Any) -> Floats:
        """Vectors (texts, width), which are zero for a blank."""
        keys = {text: sha256(text.encode()).digest() for text in dict.fromkeys(texts) if text}
        recent = self._work.recent
        with self._work.lock:  # so that threads take turns with one model and one memory
            new = sorted((text for text, key in keys.items() if key not in recent), key=len)
            for step in track(_steps(new, read_device(device)), "Encoding text") if new else ():
                vectors = self._encoded(step, read_device(device)).numpy()
                recent |= {keys[text]: one.copy() for text, one in zip(step, vectors, strict=True)}
            blank = np.zeros(self.width, np.float32)
            found = np.array([recent[keys[text]] if text else blank for text in texts], np.float32)
            while len(recent) > REMEMBERED:
                recent.popitem(last=False)
        return found.reshape(len(texts), self.width)

    def _encoded(self, texts: list[str], device: torch.device) -> Tensor:
        def compute(places: list[int]) -> Tensor:
            return self.running(device)([texts[place] for place in places])

        if cache.is_caching():
            return cache.recall(compute, self._identity, [text.encode() for text in texts])
        return self.running(device)(texts)

    def running(self, device: torch.device) -> "Running":
        from fairweigh.modalities.text.transformer import Running

        if self._work.running is None or self._work.running.device != device:
            self._work.running = Running(self.transformer, device)
        return self._work.running

    @cached_property
    def _identity(self) -> bytes:
        return digest_of(repr(self.transformer.recipe), self.transformer.state_dict().values())


class _Work:
    """What a copy or a pickle starts without."""

    def __init__(self) -> None:
        self.recent: OrderedDict[bytes, Floats] = OrderedDict()
        self.running: Running | None = None
        self.lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Work, ()


def _steps(texts: list[str], device: torch.device) -> list[list[str]]:
    """About equal shares of the work. A GPU needs larger ones to fill its batches."""
    characters = STEP_CHARACTERS * (1 if device.type == "cpu" else 16)
    return [texts[part] for part in parts([*map(len, texts)], characters, MOST_STEP_TEXTS)]


def _try_out(sentences: Sentences, _: object) -> None:
    """Once a model file has proved to hold every weight, prove that its parts work together."""
    running = sentences.running(torch.device("cpu"))
    running.try_out()
    if not running.is_faithful():
        raise InputError(
            f'The model\'s encoder, "{sentences.name}", does not give here what it gave in '
            "training. Install the release of transformers that it was trained with."
        )
