"""The sentence encoder, against sentence-transformers' own."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer

from fairweigh import InputError
from fairweigh.modalities.base import Setup
from fairweigh.modalities.cache import cached_features
from fairweigh.modalities.text import sentences
from fairweigh.modalities.text.sentences import Sentences
from fairweigh.modalities.text.transformer import ARCHITECTURES

TEXTS = ["strong", "bale weak ciso demp", "fork 好 👍 gale liso memp nork pale", "weak strong"]
PROMPTED = {"prompts": {"plain": "query: "}, "default_prompt_name": "plain"}
DEBERTA_V3 = {"relative_attention": True, "position_buckets": 8, "share_att_key": True}
DEBERTA_V3 |= {"pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm"}
DEBERTA_XL = {"conv_kernel_size": 3, "conv_act": "gelu", "embedding_size": 8}


def opened(name, **options):
    return Sentences.asked_for(Setup(torch.device("cpu"), name, options=options))


def reference(name, texts, **options):
    original = SentenceTransformer(name, device="cpu")
    return original.encode(texts, normalize_embeddings=True, **options)


@pytest.mark.parametrize(
    "made",
    [
        *({"architecture": name} for name in ARCHITECTURES),
        *({"pooling": name} for name in ("cls", "max", "lasttoken")),
        {"dense": True, **PROMPTED},
        {"pools_prompt": False, **PROMPTED},
        {"byte_level": True, "pools_prompt": False, **PROMPTED},
        {"pooling": "cls", "pools_prompt": False, **PROMPTED},
        *({"architecture": "deberta-v2", "settings": own} for own in (DEBERTA_V3, DEBERTA_XL)),
    ],
    ids=lambda made: str(next(iter(made.items()))),
)
def test_vectors_are_the_originals(tiny, made):
    folder = tiny(**made)
    # The weights are rounded to half precision.
    np.testing.assert_allclose(opened(folder)(TEXTS, "cpu"), reference(folder, TEXTS), atol=5e-3)


def test_the_default_is_downloaded_and_given_its_prompt():
    texts = ["The loan was repaid early.", "Ça va très bien 👍", "好"]
    expected = reference(sentences.DEFAULT, texts, prompt="query: ")
    np.testing.assert_allclose(opened(None)(texts, "cpu"), expected, atol=1e-5)


def test_a_long_text_is_the_mean_of_windows_that_cover_it(encoder):
    # A window has 24 tokens, of which the ends take two and the prompt two.
    thirds = [" ".join([word] * 20) for word in ("bale", "ciso", "strong")]
    expected = reference(encoder, thirds, prompt="query: ").sum(axis=0)
    found = opened(encoder, prompt="query: ")([" ".join(thirds)], "cpu")[0]
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=5e-3)


def test_each_distinct_text_is_encoded_once_and_a_blank_never(encoder, encoded):
    model = opened(encoder)
    first = model([*TEXTS, "", *TEXTS], "cpu")
    with ThreadPoolExecutor(3) as threads:
        later = list(threads.map(lambda text: model([text, "bale"], "cpu")[0], TEXTS))
    assert sorted(encoded) == sorted([*TEXTS, "bale"])
    np.testing.assert_array_equal(first, [*later, np.zeros(16), *later])


def test_remembered_vectors_are_bounded_and_stay_out_of_a_pickle(encoder, encoded, monkeypatch):
    monkeypatch.setattr(sentences, "REMEMBERED", 2)
    model = opened(encoder)
    before, vectors = len(pickle.dumps(model)), model(TEXTS, "cpu")
    assert len(pickle.dumps(model)) == before
    np.testing.assert_allclose(model(TEXTS, "cpu"), vectors, atol=1e-6)
    assert len(encoded) == 4 + 2


def test_cached_vectors_serve_only_the_same_encoder(encoder, encoded, tmp_path):
    with cached_features(tmp_path):
        first, again = opened(encoder)(TEXTS, "cpu"), opened(encoder)(TEXTS, "cpu")
        assert len(encoded) == 4
        assert not np.allclose(opened(encoder, prompt="query: ")(TEXTS, "cpu"), first)
    np.testing.assert_array_equal(first, again)


def test_encoders_that_a_file_cannot_hold_are_refused(tiny, tmp_path):
    for made in ({"architecture": "megatron-bert"}, {"pooling": "weightedmean"}):
        with pytest.raises(InputError, match="a model file can't hold"):
            opened(tiny(**made))
    with pytest.raises(InputError, match="Shorten it"):
        opened(tiny(), prompt="query: " * 10)
    with pytest.raises(InputError, match=r'could not be opened.*encoder="ngrams"'):
        opened(tmp_path)


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:9])]
)
@pytest.mark.parametrize(
    "name",
    ["config.json", "model.safetensors", "modules.json", "tokenizer.json", "1_Pooling/config.json"],
)
def test_a_folder_with_a_missing_or_damaged_file_is_refused(encoder, tmp_path, name, harm):
    harm(shutil.copytree(encoder, tmp_path / "copy") / name)
    with pytest.raises(InputError, match=r"could not be opened|is incomplete"):
        opened(tmp_path / "copy")


def test_a_vocabulary_or_weights_that_the_library_would_make_up_are_refused(encoder, tmp_path):
    wordless, partial = (shutil.copytree(encoder, tmp_path / name) for name in "ab")
    (wordless / "tokenizer.json").unlink()
    (wordless / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    with pytest.raises(InputError, match="its vocabulary has"):
        opened(wordless)
    weights = load_file(partial / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, partial / "model.safetensors")
    with pytest.raises(InputError, match=r"no weights for.*word_embeddings"):
        opened(partial)
