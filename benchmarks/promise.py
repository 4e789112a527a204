"""Check that the expected score of `bench.choose` is at chance level on pure noise.

python -m benchmarks.promise [RACES]
"""

import sys

import numpy as np

import bench
from benchmarks.support.markdown import print_header, print_row

CLASS_SIZES = [160, 80, 40, 20]


def main(n_races=8):
    rng, y = np.random.default_rng(0), np.repeat(range(len(CLASS_SIZES)), CLASS_SIZES)
    results = []
    for _ in range(n_races):
        model = bench.choose(rng.normal(size=(len(y), 8)), rng.permutation(y), budget_s=5)
        scores = model.cells_.set_index("learner").balanced_accuracy
        results.append([scores.drop("ensemble").max(), scores["ensemble"], model.expected_score_])
    print_header("chance", "best cell", "ensemble", "promised")
    means, standard_errors = np.mean(results, axis=0), np.std(results, axis=0) / np.sqrt(n_races)
    values = (
        f"{mean:.3f} ± {error:.3f}" for mean, error in zip(means, standard_errors, strict=True)
    )
    print_row(f"{1 / len(CLASS_SIZES):.3f}", *values)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
