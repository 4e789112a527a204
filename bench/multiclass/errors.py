"""The exceptions of the estimators, and helpers for their messages."""

from collections.abc import Collection


class UnsuitableError(ValueError):
    """Raised for parameters that are each valid, but incompatible with each other or the data.

    A sweep records such a cell as `skipped`, and not as `failed`.

    Examples
    --------
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from bench.multiclass import CodeClassifier, UnsuitableError
    >>> model = CodeClassifier(RidgeClassifier(), code="ovr", decoder="vote")
    >>> try:
    ...     model.fit([[0], [1], [2]], ["a", "b", "c"])
    ... except UnsuitableError as error:
    ...     print(error)
    The vote decoder needs a one-vs-one code.
    """


class PrecisionError(ArithmeticError):
    """Raised by a fused engine whose arithmetic is too imprecise for the problem.

    `CodeClassifier.fit` catches it, repeats the fit with the plain engine, and appends the message
    to `notes_`.

    Parameters
    ----------
    *args : str
        The message, which names the cause and says that the plain engine ran.

    See Also
    --------
    UnsuitableError : For a configuration that no engine can fit.

    Notes
    -----
    The linear engines raise it for an extreme product of `C`, sample weight and feature scale; the
    SVM engine for a linear kernel outside the range of float32; and the forest engine for sample
    weights that differ by a factor over 1e6.
    """


def check_option(parameter: str, value: object, options: Collection[str]) -> None:
    """Raise a ValueError that lists `options` if `value` is not one of them."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"Unknown {parameter} {value!r}. Choose from: {', '.join(options)}.")


def format_callable(function: object) -> str:
    """Format a function or a partial as its dotted path, and any other object with `str`."""
    function = getattr(function, "func", function)
    if not hasattr(function, "__qualname__"):
        return str(function)
    return f"{function.__module__}.{function.__qualname__}"
