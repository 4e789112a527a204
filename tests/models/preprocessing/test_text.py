from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from bench.models.preprocessing import encode_dataset, fit_encoder
from tests.models.preprocessing.tables import (
    compute_holdout_accuracy,
    make_categorical_column,
    make_dataset,
    make_sentences,
    make_text_column,
)

LAYOUTS = ["sparse", "dense", "trees"]
Y = np.arange(240) % 3


def test_tfidf_similarities_match_scikit_learn():
    sentences = make_sentences(Y[:40], np.random.default_rng(0))
    words = TfidfVectorizer(ngram_range=(1, 2), binary=True, norm=None).fit_transform(sentences)
    character_vectorizer = TfidfVectorizer(
        analyzer="char", ngram_range=(3, 4), binary=True, norm=None
    )
    padded = character_vectorizer.fit_transform([f" {text} " for text in sentences])
    expected = normalize(np.hstack([1.5 * words.toarray(), padded.toarray()]))
    actual = normalize(
        fit_encoder(make_dataset(Y[:40], make_text_column(sentences)), "sparse", 0)[1].toarray()
    )
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-9)


@pytest.mark.parametrize("encoding", LAYOUTS)
@pytest.mark.parametrize(
    ("keywords", "separator"),
    [
        (("invoice", "parcel", "password"), " "),
        (("счёт", "посылка", "пароль"), ", "),
        (("上海", "海上", "上上海海"), ""),  # the same characters, and no spaces
        (("किला", "काली", "कुल"), " "),  # the same letters, with other vowel marks
        (("😀", "😡", "?"), ""),
    ],
)
def test_text_encoding_supports_any_script(encoding, keywords, separator):
    sentences = make_sentences(Y, np.random.default_rng(0), keywords, separator)
    assert compute_holdout_accuracy(make_dataset(Y, make_text_column(sentences)), encoding) > 0.97


def test_text_encoding_ignores_case_width_and_spacing():
    spellings = ["Straße 12, café", "  STRASSE\t\uff11\uff12 ,cafe\u0301\n", "other \ud800"]
    X = fit_encoder(make_dataset([0, 0, 1], make_text_column(spellings)), "sparse", 0)[1].toarray()
    assert np.array_equal(X[0], X[1])
    assert not X[0] @ X[2]


def test_text_encoding_tolerates_misspellings():
    rng = np.random.default_rng(0)
    misspelt = make_sentences(Y[120:], rng, ("invoce", "parcells", "pasword"))
    assert (
        compute_holdout_accuracy(
            make_dataset(Y, make_text_column(make_sentences(Y[:120], rng) + misspelt)), "sparse"
        )
        > 0.9
    )


@pytest.mark.parametrize("encoding", LAYOUTS)
def test_text_encoding_scores_chance_on_noise(encoding):
    rng = np.random.default_rng(0)
    noise = [" ".join(map(str, words)) for words in rng.integers(500, size=(1200, 6))]
    data = make_dataset(
        rng.integers(3, size=1200),
        make_text_column(noise),
        make_categorical_column(rng.integers(400, size=1200)),
    )
    assert compute_holdout_accuracy(data, encoding) == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize("encoding", LAYOUTS)
def test_text_encoding_accepts_column_empty_in_training(encoding):
    data = make_dataset([0, 1, 0, 1, 0], make_text_column([None, None, None, None, "new words"]))
    encoder, X = fit_encoder(data.take(np.arange(4)), encoding, 0)
    assert encode_dataset(encoder, data).shape == (5, X.shape[1])


def test_text_encoding_is_independent_of_chunking():
    y = np.arange(17_000) % 3
    data = make_dataset(
        y, make_text_column(make_sentences(y[:300], np.random.default_rng(0)) * 56 + ["end"] * 200)
    )
    encoder, X = fit_encoder(data, "sparse", 0)
    assert abs(X - encode_dataset(encoder, data)).max() < 1e-12
    np.testing.assert_allclose(
        X[-300:].toarray(), encode_dataset(encoder, data.take(np.arange(-300, 0))).toarray()
    )


def test_target_encoding_drops_words_confined_to_one_period():
    event = np.arange(1200) // 10
    y = np.random.default_rng(0).integers(3, size=120)[event]
    data = make_dataset(y, make_text_column([chr(0x4E00 + number) for number in event]))
    assert fit_encoder(data, "dense", 0)[1].std() > 0.5
    assert fit_encoder(replace(data, time=np.arange(1200.0)), "dense", 0)[1].std() == 0


def test_target_encoding_projects_many_classes_to_fewer_columns():
    y = np.arange(1800) % 150
    data = make_dataset(y, make_text_column([chr(0x4E00 + k) for k in y]))
    assert fit_encoder(data, "dense", 0)[0].n_outputs < 150
    assert compute_holdout_accuracy(data, "dense") > 0.97
