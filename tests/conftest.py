import runpy
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit


def make_applicants(rows, seed):
    """One group earns less and rents more, and an existing model knows the true risk."""
    rng = np.random.default_rng(seed)
    behind = rng.random(rows) < 0.25
    X = pd.DataFrame(
        {
            "income": np.exp(rng.normal(4 - 0.3 * behind, 0.5)).round(),
            "arrears": rng.poisson(0.6, rows),
            "tenure": rng.gamma(4, 2 - 0.9 * behind).round(1),
            "owner": rng.random(rows) < 0.7 - 0.5 * behind,
        }
    )
    odds = 1.2 * (np.log(X.income) - 4) - 0.9 * X.arrears + 0.06 * X.tenure + 0.3 * X.owner + 0.6
    chance = expit(logit(0.25) + 2 * (2 * behind - 1 + rng.normal(size=rows)))
    return SimpleNamespace(
        X=X,
        y=pd.Series(np.where(rng.random(rows) < expit(odds), "yes", "no"), name="repaid"),
        points=(600 + 50 * odds).rename("points"),
        group=pd.Series(np.where(behind, "south", "north"), name="origin"),
        chances=pd.DataFrame({"p_south": chance, "p_north": 1 - chance}),
    )


@pytest.fixture(scope="session")
def old():
    return make_applicants(8000, seed=0)


@pytest.fixture(scope="session")
def new():
    return make_applicants(40_000, seed=1)


@pytest.fixture(scope="session")
def census_people():
    """Makes people in segregated ZIP codes, with names drawn from those of their race."""

    def table(name):
        stored = pd.read_parquet(files("fairweigh.demographics") / "census" / f"{name}.parquet")
        return stored.set_index(stored.columns[0]).iloc[:, :6]

    def make(rows, seed=0):
        rng = np.random.default_rng(seed)
        places = table("zctas").loc[[60619, 60629, 60614, 60640, 60655, 60647]].stack()
        homes = places.index[rng.choice(len(places), rows, p=places / places.sum())]
        people = homes.to_frame(index=False, name=["zip", "race"]).astype(str)
        for kind in ("first_name", "last_name"):
            names = table(f"{kind}s").drop("ALL OTHER NAMES")
            for race, own in people.groupby("race"):
                drawn = rng.choice(len(names), len(own), p=names[race] / names[race].sum())
                people.loc[own.index, kind] = names.index[drawn].str.title()
        return people

    return make


@pytest.fixture(scope="session")
def filler():
    """Made-up words that the tiny encoders know."""
    return [first + second for first in "bcdfglmnpr" for second in ("ale", "iso", "emp", "ork")]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, filler):
    """Saves a sentence encoder with random weights, and gives its folder."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

    def save(
        architecture="bert",
        pooling="mean",
        dense=False,
        pools_prompt=True,
        byte_level=False,
        settings=(),
        **options,
    ):
        folder = tmp_path_factory.mktemp("encoder")
        names = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *filler, "strong", "weak", "query", ":"]
        tokens = Tokenizer(models.WordLevel({n: i for i, n in enumerate(names)}, "[UNK]"))
        splitter = pre_tokenizers.ByteLevel if byte_level else pre_tokenizers.Whitespace
        tokens.pre_tokenizer = splitter()
        ends = [("[CLS]", 0), ("[SEP]", 2)]
        tokens.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, ends)
        special = {"pad_token": "[PAD]", "sep_token": "[SEP]"}
        PreTrainedTokenizerFast(tokenizer_object=tokens, **special).save_pretrained(folder)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 32}
        sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
        sizes |= {"vocab_size": len(names), "pad_token_id": 1, "initializer_range": 0.3}
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            config = AutoConfig.for_model(architecture, **sizes | dict(settings))
            AutoModel.from_config(config).save_pretrained(folder)
            parts = [
                Transformer(str(folder), max_seq_length=24),
                Pooling(16, pooling, pools_prompt),
            ]
            parts += [Dense(16, 12)] * dense
        SentenceTransformer(modules=parts, device="cpu", **options).save(
            str(folder), create_model_card=False
        )
        return str(folder)

    return save


@pytest.fixture(scope="session")
def encoder(tiny):
    return tiny()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def made_up():
    """The made-up populations of the benchmark of coverage."""
    script = Path(__file__).parents[1] / "benchmarks" / "audit_people.py"
    return SimpleNamespace(**runpy.run_path(str(script)))
