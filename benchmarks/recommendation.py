"""Compare the estimated score of a recommendation with its true score on new rows.

python -m benchmarks.recommendation [--trials N]
"""

import argparse
import time

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from bench.analysis import Recommendation, recommend
from bench.data.dataset import Dataset, Feature
from bench.models.export.refit import refit_record
from bench.runner.stopwatch import Stopwatch
from bench.runner.task import build_tasks
from benchmarks.support.cells import evaluate_task, plan_command_line
from benchmarks.support.markdown import print_header, print_row

SWEEP = "strategy=ovo,ovr learner=logistic,svm_rbf,lda imbalance=none,undersample,smote,threshold"
CLASS_SIZES, CLASSES = np.array([160, 80, 40, 20]), tuple("abcd")
# A clock 1,000 times too fast, so that no call is repeated. Only the order of the costs matters.
SINGLE_CALL_STOPWATCH = Stopwatch(cpu_clock=lambda: 1000 * time.process_time())


def generate_dataset(centers, class_sizes, rng) -> Dataset:
    y = rng.permutation(np.repeat(range(len(class_sizes)), class_sizes))
    X = centers[y] + rng.normal(size=(len(y), centers.shape[1]))
    return Dataset("simulated", X, y, CLASSES, tuple(Feature(f"x{i}") for i in range(X.shape[1])))


def simulate_study(cells, separation, rng) -> tuple[Recommendation, float]:
    """Return a study's recommendation, and the score of its refitted model on 15,000 new rows."""
    centers = separation * rng.normal(size=(len(CLASS_SIZES), 8))
    train = generate_dataset(centers, CLASS_SIZES, rng)
    test = generate_dataset(centers, 50 * CLASS_SIZES, rng)
    records = {
        record.cell: record
        for task in build_tasks(cells, lambda _: train)
        for record in evaluate_task(task, SINGLE_CALL_STOPWATCH)
    }
    recommendation = recommend(list(records.values()))
    model = refit_record(records[recommendation.cell], train, n_workers=1).model
    columns = {feature.name: test.X[:, j] for j, feature in enumerate(train.features)}
    true_score = balanced_accuracy_score(np.array(CLASSES)[test.y], model.predict(columns))
    return recommendation, true_score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60)
    n_studies, (plan,) = parser.parse_args().trials, plan_command_line(SWEEP)
    titles = "score - truth", "corrected - truth", "interval holds it", "beat chance"
    print_header(f"{n_studies} studies", *titles)
    for label, separation in (("with signal", 0.5), ("pure noise", 0.0)):
        rng, errors, n_covered, n_above_chance = np.random.default_rng(0), [], 0, 0
        for _ in range(n_studies):
            result, true_score = simulate_study(plan.cells, separation, rng)
            errors.append([result.score - true_score, result.expected_score - true_score])
            n_covered += result.low <= true_score <= result.high
            n_above_chance += result.beats_chance
        biases = [
            f"{points.mean():+.1f} ± {points.std() / n_studies**0.5:.1f}"
            for points in 100 * np.transpose(errors)
        ]
        print_row(label, *biases, n_covered, n_above_chance)


if __name__ == "__main__":
    main()
