"""Compare the linear learners with scikit-learn on wide synthetic data, on one thread."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from bench.multiclass import CodeClassifier
from benchmarks.support.learners import build_learner, build_sklearn_peer
from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.timing import configure_benchmark_process, time_model

N_ROWS = 3000  # to train on, and as many to test on


def generate_labels(n_classes, rng):
    sizes = np.geomspace(10, 1, n_classes)
    return rng.choice(n_classes, 2 * N_ROWS, p=sizes / sizes.sum())


def generate_tfidf_data(rng, n_words=30_000, text_length=200, n_classes=25):
    """Generate TF-IDF of words drawn by Zipf's law, of which 4% are specific to the class."""
    y, frequencies = generate_labels(n_classes, rng), 1 / np.arange(10, n_words + 10)
    shape, class_vocabularies = (len(y), text_length), rng.integers(n_words, size=(n_classes, 300))
    class_words = class_vocabularies[y[:, None], rng.integers(300, size=shape)]
    is_class_word = rng.random(shape) < 0.04
    common_words = rng.choice(n_words, shape, p=frequencies / frequencies.sum())
    columns = np.where(is_class_word, class_words, common_words).ravel().astype(np.int32)
    rows = np.arange(len(y), dtype=np.int32).repeat(text_length)
    counts = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(y), n_words))
    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts)), y


def generate_one_hot_data(rng, n_features=25, n_levels=12, n_classes=10):
    y = generate_labels(n_classes, rng)
    logits = 0.5 * rng.normal(size=(n_classes, n_features, n_levels))
    levels = (logits[y] + rng.gumbel(size=logits[y].shape)).argmax(axis=2)
    return np.eye(n_levels)[levels].reshape(len(y), -1), y


def generate_dense_data(rng, n_features=300, n_classes=25):
    """Generate noisy linear combinations of 30 latent factors."""
    y = generate_labels(n_classes, rng)
    factors = 0.5 * rng.normal(size=(n_classes, 30))[y] + rng.normal(size=(len(y), 30))
    X = factors @ rng.normal(size=(30, n_features)) + 3 * rng.normal(size=(len(y), n_features))
    return X / X.std(axis=0), y


def main():
    configure_benchmark_process()
    generators = {
        "30,000 words": generate_tfidf_data,
        "300 one-hot": generate_one_hot_data,
        "300 dense": generate_dense_data,
    }
    print_header(
        "columns", "learner", "strategy", "our fit", "fit", "predict", "accuracy: ours, theirs"
    )
    for label, generate in generators.items():
        X, y = generate(np.random.default_rng(0))
        X, y, X_test, y_test = X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:]
        for name in ("logistic", "svm_linear"):
            CodeClassifier(build_learner(name)).fit(X[:100], y[:100] > 0)  # compiles the engine
            for code in ("native", "ovr", "ovo"):
                learner = build_learner(name)
                models = CodeClassifier(learner, code=code), build_sklearn_peer(code, learner, X, y)
                fused, peer = (time_model(model, X, y, X_test, budget_s=0.1) for model in models)
                speedups = peer.fit_s / fused.fit_s, peer.batch_s / fused.batch_s
                accuracies = (f"{np.mean(run.predicted == y_test):.3f}" for run in (fused, peer))
                values = f"{1e3 * fused.fit_s:.0f} ms", *map(format_ratio, speedups)
                print_row(label, name, code, *values, ", ".join(accuracies))
