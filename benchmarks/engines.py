"""Compare the predictions and speed of the fused and plain engines, on every third dataset."""

import itertools

import numpy as np
from scipy.stats import gmean

from bench.multiclass import CodeClassifier
from bench.utils.config_groups import BUILT_IN_ROOT, list_group_options
from benchmarks.support.cells import load_bundled_split
from benchmarks.support.learners import FUSED_LEARNERS, build_learner
from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.timing import configure_benchmark_process, time_model

MAX_TRAINING_ROWS = 400  # keeps the plain engine's fits short


def list_bundled_datasets():
    directory = BUILT_IN_ROOT / "conf" / "dataset"
    names = list_group_options("dataset")
    return [name for name in names if "table:" in (directory / f"{name}.yaml").read_text()]


def time_engine(engine, learner, dataset, code):
    X, y, X_test, _ = load_bundled_split(dataset)
    train = np.random.default_rng(0).permutation(len(y))[:MAX_TRAINING_ROWS]
    model = CodeClassifier(build_learner(learner), code=code, engine=engine, random_state=0)
    return time_model(model, X[train], y[train], np.vstack([X_test, X])[:1000], budget_s=0.002)


def main(learners=FUSED_LEARNERS):
    configure_benchmark_process()
    cases = list(itertools.product(list_bundled_datasets()[::3], ("ovo", "ovr", "ecoc", "native")))
    print_header(
        "learner", "rows alike", "cases under 99.5%", "fit: mean, least", "predict: mean, least"
    )
    for learner in learners:
        CodeClassifier(build_learner(learner)).fit(*load_bundled_split("iris")[:2])  # compiles
        agreements, speedups = {}, []
        for dataset, code in cases:
            fused = time_engine("fused", learner, dataset, code)
            plain = time_engine("plain", learner, dataset, code)
            agreements[f"{dataset} {code}"] = (fused.predicted == plain.predicted).mean()
            speedups.append([plain.fit_s / fused.fit_s, plain.batch_s / fused.batch_s])
        outliers = [f"{case} {value:.1%}" for case, value in agreements.items() if value < 0.995]
        summaries = [
            f"{format_ratio(gmean(ratios))}, {format_ratio(ratios.min())}"
            for ratios in np.transpose(speedups)
        ]
        mean_agreement = np.mean(list(agreements.values()))
        print_row(learner, f"{mean_agreement:.2%}", ", ".join(outliers) or "none", *summaries)
