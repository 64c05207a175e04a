import numpy as np
import pandas as pd
import pytest
import torch

import fairweigh
from fairweigh import FairClassifier, FairweighWarning, InputError
from fairweigh.export import export
from fairweigh.methods import METHODS
from fairweigh.modalities.base import Setup
from fairweigh.modalities.text import sentences
from fairweigh.modalities.text.modality import FreeText


def by_ngrams(**settings):
    return FairClassifier(**{"text": ["note"], "encoder": "ngrams", "random_state": 0} | settings)


def some(truth, labelled=150):
    return np.where(np.arange(len(truth)) < labelled, truth, np.nan)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_from_text(made_up, method):
    X, truth = made_up()
    groups = X["team"] if METHODS[method].learns_from_groups else None
    model = by_ngrams(method=method, batch_size=64)
    model.fit(X[["note"]], some(truth), sensitive_features=groups)
    assert model.score(*made_up(seed=1)) > 0.85


def test_a_text_column_is_one_reason_and_is_never_quoted(fitted, made_up):
    X = made_up(50, seed=1)[0]
    shares, notices = fitted.explain(X), fitted.notices(X, 2)
    assert fitted.input_kinds_ == {"years": "number", "note": "text", "team": "category"}
    assert list(shares) == list(X)
    expected = notices["score"] - fitted.reference_scores()[1]
    np.testing.assert_allclose(shares.sum(axis=1), expected, atol=1e-9)
    assert set(zip(notices["reason_1"], notices["value_1"], strict=True)) == {
        ("note", "its wording")
    }
    card = fitted.scorecard().set_index("column")["points"]
    assert np.isnan(card["note"])
    assert card.drop("note").notna().all()


def test_any_cell_gets_the_same_answer_alone_as_in_a_batch(fitted):
    odd = ["", None, " ", 7.0, "👍", "好", "\ud83d", b"weak", "weak " * 3000, "strong bale"]
    X = pd.DataFrame({"team": "a", "note": pd.Series(odd, dtype=object), "years": 3})
    together = fitted.predict_proba(X)
    fitted.modality_.sentences._work.recent.clear()
    alone = np.vstack([fitted.predict_proba(X[row : row + 1]) for row in range(len(X))])
    np.testing.assert_allclose(alone, together, atol=1e-5)
    np.testing.assert_allclose(together[:3], together[[0, 0, 0]], atol=1e-12)
    assert fitted.predict(X[-2:]).tolist() == [0, 1]
    assert fitted.transform(X[:0]).shape == (0, len(fitted.get_feature_names_out()))


@pytest.mark.parametrize("words", [("优秀", "较差"), ("ดีมาก", "แย่"), ("👍", "👎")])
def test_the_end_of_a_long_text_in_any_script_is_learned_from(words):
    rng = np.random.default_rng(0)
    truth, filler = rng.integers(2, size=300), rng.choice(list("的一是在不了有和人这"), (300, 600))
    X = pd.DataFrame({"note": ["".join(f) + words[t] for f, t in zip(filler, truth, strict=True)]})
    assert by_ngrams().fit(X[:240], truth[:240]).score(X[240:], truth[240:]) > 0.9


def test_a_few_stock_answers_and_blanks_are_learned_from():
    X, y = pd.DataFrame({"note": ["good work", "poor work", None] * 30}), ["a", "b", "c"] * 30
    assert by_ngrams().fit(X, y).score(X, y) == 1


def test_two_texts_and_the_other_columns_all_count(made_up):
    (X, first), (other, second) = made_up(900), made_up(900, seed=1)
    X["Cover letter"] = other["note"]
    truth = first + second + (X["years"] > 14) >= 2
    model = by_ngrams(text=["note", "cover letter"], max_accuracy_loss=0)
    assert model.fit(X[:700], truth[:700]).score(X[700:], truth[700:]) > 0.9
    known, asked = X[:700], X[700:]
    risks = model.modality_.ordinary_risks(known, truth[:700].to_numpy(int), asked, 0)
    assert (risks.argmax(axis=1) == truth[700:]).mean() > 0.9


def test_useless_columns_do_not_drown_the_text(made_up):
    X, truth = made_up(800)
    X = X.join(pd.DataFrame(np.random.default_rng(0).normal(size=(800, 20))).add_prefix("noise"))
    model = by_ngrams(max_accuracy_loss=0).fit(X[:500], some(truth[:500], 80))
    alone = by_ngrams(max_accuracy_loss=0).fit(X[["note"]][:500], some(truth[:500], 80))
    assert model.score(X[500:], truth[500:]) >= alone.score(X[500:], truth[500:]) - 0.01 > 0.9


@pytest.mark.parametrize("evidence", ["sensitive_features", "group_probabilities"])
def test_a_gap_that_only_the_text_shows_is_narrowed(made_up, evidence):
    (X, skilled), rng = made_up(2400), np.random.default_rng(1)
    member = rng.random(len(X)) < 0.4
    X["note"] += np.where(member, " netball", " rugby")
    truth = rng.random(len(X)) < 0.42 + 0.33 * skilled - 0.35 * member * skilled
    told = pd.DataFrame({"in": 0.05 + 0.9 * member, "out": 0.95 - 0.9 * member})
    given = {evidence: member if evidence == "sensitive_features" else told}
    model = by_ngrams(constraint="demographic_parity", selection_rate=0.3, max_accuracy_loss=0.05)
    model.fit(X, truth, **given)
    chosen = [one.predict(X) for one in (model.with_accuracy_loss(0), model)]
    before, after = (one[~member].mean() - one[member].mean() for one in chosen)
    assert after < before - 0.1


def test_monotone_holds_beside_text(made_up):
    X, truth = made_up()
    model = by_ngrams(monotone={"years": 1}, pos_label=1).fit(X, truth)
    scores = model.predict_proba(X.iloc[[0] * 30].assign(years=range(30)))[:, 1]
    assert (np.diff(scores) >= -1e-12).all()
    with pytest.raises(InputError, match='not "note"'):
        by_ngrams(monotone={"note": 1}, pos_label=1).fit(X, truth)


def test_a_fit_and_its_stream_encode_each_text_once(made_up, encoder, encoded):
    (X, truth), more = made_up(200), made_up(300, seed=1)[0]
    model = by_ngrams(encoder=encoder, epochs=1, batch_size=64)
    model.fit(pd.concat([X, X], ignore_index=True), some([*truth] * 2), stream=[more, more])
    model.notices(X)
    assert sorted(encoded) == sorted([*X["note"], *more["note"]])


def test_views_differ_and_stay_near_their_row(made_up):
    X, cpu = made_up()[0][["note"]], torch.device("cpu")
    modality = FreeText.fit(X, Setup(cpu, "ngrams", text=["note"]))
    source, rows = modality.source(X, modality.stem(), cpu), torch.arange(100)
    for views in (source.views(rows), source.views_of(next(modality.packed(X))[rows])):
        assert not torch.allclose(*views.split(100))
        nearest = torch.cdist(views, source.clean(rows)).argmin(dim=1)
        assert (nearest == rows.repeat(2)).float().mean() > 0.9


def test_a_text_column_that_has_gone_blank_is_noticed(fitted, made_up):
    X = made_up(60, seed=1)[0]
    assert fitted.changed_columns(X).empty
    assert fitted.changed_columns(X.assign(note=None))["column"].tolist() == ["note"]


def test_without_the_extra_it_says_what_ran(fitted, made_up, monkeypatch, tmp_path):
    monkeypatch.setattr(sentences, "has_extra", lambda: False)
    with pytest.warns(FairweighWarning, match="n-grams alone"):
        assert by_ngrams(encoder=None).fit(*made_up()).score(*made_up(seed=1)) > 0.95
    with pytest.raises(InputError, match='"text" extra'):
        by_ngrams(encoder="some/model").fit(*made_up())
    fitted.save(tmp_path / "model")
    with pytest.raises(InputError, match=r'reads text with.*"text" extra'):
        fairweigh.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": "note"}, "a list of column names"),
        ({"text": ["notes"]}, 'Did you mean "note"'),
        ({"text": ["empty"]}, "the same in every row"),
        ({"text": ["code"]}, "no words in common"),
        ({"encoder": torch.nn.Identity()}, "a model's name"),
        ({"encoder_options": {"views": 2}}, 'no use for "views"'),
    ],
)
def test_mistakes_are_named(made_up, settings, message):
    X, truth = made_up(60)
    with pytest.raises(InputError, match=message):
        by_ngrams(**settings).fit(X.assign(empty=None, code=range(60)), truth)


def test_export_refuses_clearly(fitted, tmp_path):
    with pytest.raises(InputError, match="reads text can't be exported"):
        export(fitted, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
