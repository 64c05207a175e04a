"""A pretrained sentence encoder, as a model file holds it: plain settings, tokens and weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from huggingface_hub.errors import StrictDataclassError
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoModel, PreTrainedConfig

from fairweigh.nn.modes import full_precision

# A model file can ask for no other code than these parts of the transformers library.
ARCHITECTURES = (
    *("albert", "bert", "camembert", "deberta-v2", "distilbert", "electra"),
    *("modernbert", "mpnet", "qwen3", "roberta", "xlm-roberta"),
)
# Settings that an architecture's layers read, although its configuration doesn't declare them.
UNDECLARED = {
    "deberta-v2": {
        *("attention_head_size", "conv_act", "conv_groups", "conv_kernel_size", "embedding_size"),
        *("norm_rel_ebd", "position_buckets", "share_att_key"),
    },
    "modernbert": {"head_dim"},
}
POOLINGS = ("mean", "cls", "lasttoken", "max")
PROBE = "The application arrived on Monday, and we answered it."
MOST_DRIFT = 0.02  # between two vectors of length 1, which half precision stays well within
MOST_LAYERS = 64
MOST_TOKENS = 512  # in a window. Attention costs more for each token of a longer one.
MOST_POSITIONS = 2**18
BATCH_TOKENS = {"cpu": 512}  # which stay in the processor's cache
GPU_BATCH_TOKENS = 2**15


@dataclass(frozen=True)
class Recipe:
    architecture: str
    settings: dict[str, Any]  # the architecture's own
    tokenizer_bytes: int
    prompt: str
    opening: list[int]  # the special tokens before a window
    closing: list[int]
    window: int  # tokens, with those and the prompt's
    pooling: str
    pools_prompt: bool
    dense: list[tuple[int, int, bool]]  # inputs, outputs, and whether tanh follows

    def config(self) -> Any:
        """Checked, since it may come from a model file."""
        if self.architecture not in ARCHITECTURES or self.pooling not in POOLINGS:
            raise ValueError("its encoder is of no known kind")
        settings = own_settings(self.architecture, self.settings)
        depths = [v for k, v in settings.items() if k.endswith(("_layers", "groups", "group_num"))]
        if not (
            all(depth <= MOST_LAYERS for depth in [*depths, len(self.dense)] if depth)
            and settings["max_position_embeddings"] <= MOST_POSITIONS
            and len(self.opening + self.closing) < self.window <= MOST_TOKENS
        ):
            raise ValueError("its encoder's settings are out of range")
        try:
            return AutoConfig.for_model(self.architecture, **settings)
        except StrictDataclassError as error:
            raise ValueError("its encoder's settings don't fit together") from error


def own_settings(architecture: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Without those that every architecture has, some of which name code to fetch and run."""
    known = AutoConfig.for_model(architecture).to_dict().keys() - PreTrainedConfig().to_dict()
    known |= UNDECLARED.get(architecture, set())
    return {name: value for name, value in settings.items() if name in known}


class Transformer(nn.Module):
    """It keeps its weights in half precision, which halves the file, and computes in full."""

    tokens: Tensor
    probed: Tensor  # the original's vector for PROBE

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.layers = _layers(recipe).half().requires_grad_(False)
        self.register_buffer("tokens", torch.zeros(recipe.tokenizer_bytes, dtype=torch.uint8))
        self.width: int = recipe.dense[-1][1] if recipe.dense else recipe.config().hidden_size
        self.register_buffer("probed", torch.zeros(self.width, dtype=torch.float32))

    def hold(self, state: dict[str, Tensor], tokens: bytes, probed: Tensor) -> None:
        """Fill an outline that was made on the meta device."""
        self.layers.load_state_dict(state, assign=True)
        self.tokens = torch.frombuffer(bytearray(tokens), dtype=torch.uint8)
        self.probed = probed


def _layers(recipe: Recipe) -> Any:
    with torch.random.fork_rng([]):
        body = AutoModel.from_config(recipe.config(), trust_remote_code=False, dtype=torch.float32)  # type: ignore[no-untyped-call]
        dense = [
            nn.Sequential(nn.Linear(inputs, outputs), nn.Tanh() if tanh else nn.Identity())
            for inputs, outputs, tanh in recipe.dense
        ]
    return nn.ModuleDict({"body": body, "dense": nn.Sequential(*dense)})


class Running:
    """A transformer at work on one device."""

    def __init__(self, transformer: Transformer, device: torch.device) -> None:
        self.recipe, self.device, self.width = transformer.recipe, device, transformer.width
        try:
            self.tokenizer = Tokenizer.from_str(transformer.tokens.numpy().tobytes().decode())
        except Exception as error:  # the library raises nothing more exact
            raise ValueError("its tokenizer is damaged") from error
        self.probed = transformer.probed
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        recipe = self.recipe
        # A prompt's last space may join the text's first token, so windows don't repeat it.
        # sentence-transformers does count it among the tokens that pooling skips.
        repeated, skipped = self._ids([recipe.prompt.rstrip(), recipe.prompt])
        self.prompt_length = len(repeated)
        self.first_pooled = 0 if recipe.pools_prompt else len(recipe.opening) + len(skipped)
        # Built anew, since a model file lacks tables such as the positions' numbers.
        self.layers = _layers(self.recipe).eval().requires_grad_(False)
        self.layers.load_state_dict(transformer.layers.state_dict())
        self.layers.to(device)
        if device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512":
            _use_one_dnn(self.layers.body)

    def __call__(self, texts: list[str]) -> Tensor:
        """Vectors (texts, width) of length 1. A long text's is the mean of its windows'."""
        cut = [self._windows(ids) for ids in self._ids([self.recipe.prompt + t for t in texts])]
        windows = [window for own in cut for window in own]
        lengths = np.array([*map(len, windows)])
        vectors = torch.empty(len(windows), self.width, dtype=torch.float32)
        with torch.no_grad(), full_precision(self.device):
            order = np.argsort(-lengths, kind="stable")
            batches = [
                self._encoded([windows[i] for i in b]) for b in self._batches(order, lengths)
            ]
            vectors[order] = torch.cat(batches).cpu()
        owners = torch.arange(len(texts)).repeat_interleave(torch.tensor([*map(len, cut)]))
        sums = vectors.new_zeros(len(texts), self.width).index_add_(0, owners, vectors)
        return functional.normalize(sums)

    def is_faithful(self) -> bool:
        """Whether it gives what the original gave, as another release of a library may not."""
        same_width = self.probed.shape == (self.width,)
        return same_width and bool((self([PROBE])[0] - self.probed).norm() < MOST_DRIFT)

    def try_out(self) -> None:
        """Raise unless a whole window of the last token gives numbers."""
        last = max(self.tokenizer.get_vocab().values())
        with torch.no_grad():
            windows = self._windows([last] * self.recipe.window)[:1]
            windows[0] += [last] * (self.recipe.window - len(windows[0]))
            if not self._encoded(windows).isfinite().all():
                raise ValueError("its encoder gives no numbers")

    def _ids(self, texts: list[str]) -> list[list[int]]:
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [one.ids for one in encodings]

    def _windows(self, ids: list[int]) -> list[list[int]]:
        """As few as hold every token, and all of about one length. Each repeats the prompt."""
        recipe, body = self.recipe, ids[self.prompt_length :]
        head = recipe.opening + ids[: self.prompt_length]
        room = max(recipe.window - len(head) - len(recipe.closing), 1)
        count = max(-(-len(body) // room), 1)
        edges = [len(body) * number // count for number in range(count + 1)]
        # A text may have no token, and an encoder no special ones.
        return [head + body[start:end] + recipe.closing or [0] for start, end in pairwise(edges)]

    def _batches(self, order: np.ndarray, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """Windows of about one length go together, so that hardly any work is on padding."""
        while len(order):
            size = max(BATCH_TOKENS.get(self.device.type, GPU_BATCH_TOKENS) // lengths[order[0]], 1)
            yield order[:size]
            order = order[size:]

    def _encoded(self, windows: list[list[int]]) -> Tensor:
        """The longest window comes first."""
        recipe, body, longest = self.recipe, self.layers.body, len(windows[0])
        filler = [body.config.pad_token_id or 0] * longest
        ids = torch.tensor([(window + filler)[:longest] for window in windows])
        lengths, places = torch.tensor([*map(len, windows)])[:, None], torch.arange(longest)
        last = lengths - 1
        first = last.clamp(max=self.first_pooled)
        ends = {"cls": places == first, "lasttoken": places == last}
        pooled = ends.get(recipe.pooling, places >= first)
        ids, present, pooled = (
            part.to(self.device) for part in (ids, places < lengths, pooled & (places < lengths))
        )
        states = body(input_ids=ids, attention_mask=present.long()).last_hidden_state
        if recipe.pooling == "max":
            vectors = states.masked_fill(~pooled[..., None], -torch.inf).amax(dim=1)
        else:
            vectors = (states * pooled[..., None]).sum(dim=1) / pooled.sum(dim=1, keepdim=True)
        return functional.normalize(self.layers.dense(vectors))


class _OneDnnLinear(nn.Module):
    """On AMD's processors torch's usual product leaves AVX-512 unused, and takes twice as long."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs.to_mkldnn(), self.weight, self.bias).to_dense()


def _use_one_dnn(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear and torch.backends.mkldnn.is_available():
            model.set_submodule(name, _OneDnnLinear(layer))
