"""Validation of config values. Each function raises a `UserError` that names the key."""

import math
from collections.abc import Collection

from bench.utils.errors import UserError
from bench.utils.formatting import format_list


def check_integer(key: str, value: object, min_value: int) -> None:
    if not (type(value) is int and min_value <= value < 2**31):
        raise UserError(f"{key} must be an integer in [{min_value}, 2**31), got {value!r}.")


def check_positive(key: str, value: object, unit: str) -> None:
    if not (isinstance(value, int | float) and value is not True and 0 < value < math.inf):
        raise UserError(f"{key} must be a positive number of {unit}, got {value!r}.")


def check_boolean(key: str, value: object) -> None:
    if not isinstance(value, bool):
        raise UserError(f"{key} must be true or false, got {value!r}.")


def check_choice(key: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"{key} must be {format_list(choices, 30, ' or ')}, got {value!r}.")
