"""The starting points of a race, which are listed in starts.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml


@dataclass(frozen=True)
class StartingPoint:
    """A learner's initial settings. `fit_s` is its time on `forecast.REFERENCE_ROWS` rows."""

    learner: str
    strategy: str
    fit_s: float
    encoding: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)


@cache
def load_starting_points() -> list[StartingPoint]:
    """Load the starting points, in the order in which a race tries them."""
    text = Path(__file__).with_suffix(".yaml").read_text("utf-8")
    return [StartingPoint(**entry) for entry in yaml.safe_load(text)]
