"""Time calls in this process.

The AutoML peers import this from their own environment, so it must not import `bench`.
"""

import time
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

MAX_REPEATS = 30


@dataclass
class ModelTimings:
    """CPU seconds to fit, to predict a batch and to predict one row; and the batch's labels."""

    fit_s: float
    batch_s: float
    row_s: float
    predicted: np.ndarray


def configure_benchmark_process():
    """Limit BLAS and OpenMP to one thread and ignore warnings, for the rest of the process."""
    warnings.simplefilter("ignore")
    threadpool_limits(1)


def time_call(function, *arguments, clock=time.process_time):
    """Return the result of `function(*arguments)` and its duration, by default in CPU seconds."""
    start = clock()
    result = function(*arguments)
    return result, clock() - start


def time_fastest_call(function, budget_s=0.5):
    """Repeat `function()` for `budget_s`, and return its result and its minimum CPU seconds."""
    durations: list[float] = []
    while sum(durations) < budget_s and len(durations) < MAX_REPEATS:
        result, duration = time_call(function)
        durations.append(duration)
    return result, min(durations)


def time_median_call(function, inputs, clock=time.process_time, n_warmup_calls=0):
    """Return the median seconds of `function` over distinct `inputs`, which defeat any cache."""
    durations = [time_call(function, value, clock=clock)[1] for value in inputs]
    return float(np.median(durations[n_warmup_calls:]))


def time_model(model, X, y, X_test, budget_s=0.5):
    """Time a clone of `model`, repeating each of the three steps for `budget_s`."""
    fitted, fit_s = time_fastest_call(lambda: clone(model).fit(X, y), budget_s)
    predicted, batch_s = time_fastest_call(lambda: fitted.predict(X_test), budget_s)
    first_row = X_test[:1]
    _, row_s = time_fastest_call(lambda: fitted.predict(first_row), budget_s)
    return ModelTimings(fit_s, batch_s, row_s, predicted)
