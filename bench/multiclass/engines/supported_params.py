"""Predicates with which an engine declares the learner parameters that it implements."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Real
from typing import Any

from sklearn.base import BaseEstimator

type ParamPredicate = Callable[[Any], bool]


def has_supported_params(learner: BaseEstimator, supported: Mapping[str, ParamPredicate]) -> bool:
    """Return whether each parameter has its default value or satisfies `supported[name]`.

    `random_state` may have any value.
    """
    learner_type: type = type(learner)
    for name, default in _get_default_params(learner_type).items():
        value = getattr(learner, name)
        is_default = isinstance(value, str | Real | None) and value == default
        if not (
            is_default or name == "random_state" or (name in supported and supported[name](value))
        ):
            return False
    return True


def allow_any(value: object) -> bool:
    return True


def allow_positive(value: object) -> bool:
    """Return whether `value` is a finite real number above 0."""
    return isinstance(value, Real) and 0 < float(value) < math.inf


def allow_one_of(*values: object) -> ParamPredicate:
    return lambda value: value in values


def allow_at_most(limit: float) -> ParamPredicate:
    return lambda value: value <= limit


def allow_at_least(limit: float) -> ParamPredicate:
    return lambda value: value >= limit


@cache
def _get_default_params(learner_type: type) -> dict[str, object]:
    return learner_type().get_params()
