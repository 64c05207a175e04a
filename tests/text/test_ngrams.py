from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from fairweigh.data.texts import is_free_text, parts, split_words, voters
from fairweigh.modalities.text.components import Components
from fairweigh.modalities.text.ngrams import Vocabulary


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Nai\u0308ve, ＮＡÏＶＥ re\u00adsume", "naïve naïve resume"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("很好ok❤️👍", "很 好 ok ❤ 👍"),
        ("ดีมาก", "ดี ม า ก"),
        (" \n… ", ""),
    ],
)
def test_words_of_any_script(text, words):
    found = split_words([text])
    assert [found.distinct[code] for code in found.codes] == words.split()


def test_vectors_are_scikit_learns_tf_idf_of_the_common_ngrams(made_up):
    def ngrams(text):
        words = text.split()
        runs = [f"[{f' {w} '[i : i + 4]}]" for w in words for i in range(len(w) - 1)]
        return [*words, *map(" ".join, pairwise(words)), *runs]

    texts = [*made_up(300)[0]["note"], "", "a zebra"]
    expected = TfidfVectorizer(analyzer=ngrams, min_df=5, sublinear_tf=True).fit_transform(texts)
    found = Vocabulary.fit(texts, np.ones(len(texts)))(texts)
    assert found.shape == expected.shape
    products = [(one @ one.T).toarray() for one in (found, expected)]
    np.testing.assert_allclose(*products, atol=1e-5)


def test_parts_cover_every_text_once():
    lengths = np.random.default_rng(0).geometric(0.01, 500)
    cut = [np.arange(500)[part] for part in parts(lengths, characters=1000, texts=20)]
    np.testing.assert_array_equal(np.concatenate(cut), np.arange(500))
    assert all(len(part) <= 20 and lengths[part[1:]].sum() <= 1000 for part in cut)


def test_a_repeated_text_counts_once_unless_stock_answers_fill_the_column():
    own = [f"note {number}" for number in range(100)]
    assert voters([*own, *["my secret"] * 40])[1].max() == 1
    assert voters([*own[:10], *["good", "bad"] * 40])[1].tolist() == [1] * 10 + [40, 40]


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("note", "called about the fee, case {}", True),
        ("note", "客户来电询问费用并要求延长还款期限{}", True),
        ("résumé", "ann{}@example.org " + "Led a team of analysts at a bank. " * 3, True),
        ("who", "Abebe Kebede Tesfaye Alemu{}", False),
        ("client_name", "abebe kebede tesfaye alemu{}", False),
        ("home", "{} Upper Mill Gardens, Leeds", False),
        ("code", "AB-{}", False),
    ],
)
def test_free_text_is_told_from_names_and_codes(name, pattern, expected):
    assert is_free_text(name, pd.Series(map(pattern.format, range(200)))) is expected


def test_sparse_vectors_get_the_components_of_dense_ones():
    vectors = sparse.random_array((50, 200), density=0.02, format="csr", dtype="f", rng=0)
    components = Components.fit(vectors, 8)
    assert (np.diff(vectors.indptr) == 0).any()
    np.testing.assert_allclose(components(vectors), components(vectors.toarray()), atol=1e-6)
