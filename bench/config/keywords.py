"""Plan a sweep from Python keywords, with the same result as the equivalent command line."""

from collections.abc import Iterable, Mapping

import numpy as np

from bench.config.composer import Composer
from bench.config.errors import translate_hydra_errors
from bench.config.expansion import expand_axes
from bench.config.hydra_instance import create_hydra
from bench.config.overrides import build_axis, parse_axes
from bench.config.planning import build_plans
from bench.spec import Plan
from bench.utils.errors import UserError


def build_plans_from_keywords(
    keywords: Mapping[str, object], command: str, arguments: Iterable[str] = ()
) -> list[Plan]:
    """Build the plans of a sweep.

    Parameters
    ----------
    keywords : mapping
        Values by config key. Two underscores in a key stand for a dot. A list, tuple, range or
        array is swept.
    command : str
        The command to store in the records.
    arguments : iterable of str, default=()
        Further overrides in command-line syntax. `keywords` take precedence.

    Returns
    -------
    list of Plan
        One for each distinct set of run settings, such as `study` and `metric`.
    """
    with translate_hydra_errors():
        composer = Composer(create_hydra().config_loader)
        axes = parse_axes(arguments, composer)
        for key, value in keywords.items():
            items = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
            values = [_to_config_value(item, key) for item in items]
            axis = build_axis(key.replace("__", "."), values, composer)
            axes[axis.key] = axis
        return build_plans(expand_axes(composer, axes), command)


def _to_config_value(value: object, key: str) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_to_config_value(item, key) for item in value]
    if isinstance(value, Mapping):
        return {str(name): _to_config_value(item, key) for name, item in value.items()}
    raise UserError(
        f"{key} takes names and numbers, not a {type(value).__name__}. Set parameters as in "
        "learner__estimator__C=[1, 10], or define a custom learner in conf/learner/NAME.yaml."
    )
