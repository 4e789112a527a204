"""Load the model in this directory. It needs only Python and NumPy.

import runpy

model = runpy.run_path("model/predict.py")["load"]("model")
rows = [{"subject": "Parcel is late", "amount": "$12.50"}]
model.predict(rows)  # a list of labels
model.predict_proba(rows)  # an array, with columns in the order of model.classes
model.review(rows)  # for each row, whether a person should review it
"""

import os
import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

_SCRIPT_DIRECTORY = Path(__file__).resolve().parent


def load(folder: str | os.PathLike[str] = _SCRIPT_DIRECTORY, trust: Collection[str] = ()) -> Any:
    """Load an exported model with the copy of the runtime that it contains.

    This executes the code in `folder`, so use it only on a model whose source you trust.

    Parameters
    ----------
    folder : str or path-like, optional
        The directory that `bench export` wrote. The default is the directory of this script.
    trust : collection of str, optional
        The dotted names of the types of a custom learner or decoder, as `bench export` printed.

    Returns
    -------
    RuntimeModel
        A model with `predict`, `predict_proba`, `review` and `classes`.

    Raises
    ------
    FileNotFoundError
        If `folder` is not an exported model.
    ValueError
        If the model is damaged, or holds a type that is not trusted.

    Examples
    --------
    >>> load("model").predict([{"amount": "$1.50"}])
    ['small']
    """
    code_directory = Path(folder, "code").resolve()
    # The package name includes a hash of its source, so one process can load several versions.
    runtime = next(code_directory.glob("bench_runtime_*"), None)
    if runtime is None:
        raise FileNotFoundError(f"{folder} is not a directory that `bench export` wrote.")
    if str(code_directory) not in sys.path:
        sys.path.append(str(code_directory))
    files = import_module(f"{runtime.name}.files")
    return files.load(Path(folder) / files.DATA, trust)
