"""Save an exported model in MLflow's format, and log and register it."""

import json
import os
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from bench.models.export.contents import PREDICT_SCRIPT_PATH, ExportContents
from bench.models.export.signature import InputColumn
from bench.results.record import Record
from bench.results.study import Study
from bench.results.summary import LABEL_COLUMNS, get_cell_parameters
from bench.runtime.model import RuntimeModel
from bench.tracking.connection import open_store
from bench.tracking.store import make_uri_absolute
from bench.tracking.synchronizer import find_cell_run

_OUTPUT_TYPES = {bool: "boolean", int: "long", str: "string"}
_LOGGED_PARAMETERS = (*LABEL_COLUMNS, "costs", "max_review")


@dataclass(frozen=True)
class LoggedModel:
    """A model in a tracking store.

    Attributes
    ----------
    uri : str
        The `models:/` URI that loads it.
    has_run : bool
        Whether it is linked to its cell's run. False if the study's records are not in the store.
    """

    uri: str
    has_run: bool


def save_model(
    model: RuntimeModel,
    input_columns: Sequence[InputColumn],
    contents: ExportContents,
    output_directory: Path,
) -> None:
    """Assemble `contents` as an MLflow pyfunc model in `output_directory`, with predict.py."""
    os.environ["MLFLOW_UV_AUTO_DETECT"] = "false"  # the user's lock file would require this package
    with warnings.catch_warnings(action="ignore"):
        mlflow.pyfunc.save_model(
            str(output_directory),
            loader_module=contents.loader_module,
            data_path=str(contents.data_directory),
            code_paths=list(map(str, contents.code_paths)),
            signature=_build_signature(model, input_columns),
            pip_requirements=[f"mlflow=={version('mlflow')}", *contents.requirements],
        )
    shutil.copyfile(PREDICT_SCRIPT_PATH, output_directory / "predict.py")


def log_model(
    model_directory: Path, study: Study, record: Record, uri: str, register: str | None = None
) -> LoggedModel:
    """Log a saved model as an output of the run of `record`.

    Parameters
    ----------
    model_directory : Path
        As written by `save_model`.
    study, record
        The cell that the model was refitted from, and its study.
    uri : str
        The tracking store, which is also the registry unless `MLFLOW_REGISTRY_URI` is set.
    register : str, optional
        The name of a registered model, which gets this model as a new version.

    Raises
    ------
    TrackingError
        If the store is unreachable or rejects a call.
    """
    with open_store(uri) as store:
        experiment_id, run_id = find_cell_run(store, study, record.cell)
        registry_uri = os.environ.get("MLFLOW_REGISTRY_URI") or uri
        client = MlflowClient(make_uri_absolute(uri), make_uri_absolute(registry_uri))
        tags, values = {"cell": record.cell}, get_cell_parameters(record)
        params = {key: str(values[key]) for key in _LOGGED_PARAMETERS if values.get(key)}
        model_id = client.create_logged_model(experiment_id, "model", run_id, tags, params).model_id
        client.log_model_artifacts(model_id, str(model_directory))
        client.finalize_logged_model(model_id, "READY")
        if run_id:
            client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        model_uri = f"models:/{model_id}"
        if register:
            _ensure_registered_model(client, register)
            number = client.create_model_version(
                register, model_uri, run_id, model_id=model_id
            ).version
            versions = json.dumps([{"name": register, "version": number}])
            client.set_logged_model_tags(model_id, {"mlflow.modelVersions": versions})  # for the UI
            model_uri = f"models:/{register}/{number}"
        return LoggedModel(model_uri, run_id is not None)


def _build_signature(model: RuntimeModel, input_columns: Sequence[InputColumn]) -> ModelSignature:
    """Declare inputs as `AnyType` where possible, since the model validates each value itself.

    MLflow would reject integers for a double, and numbers or all-missing values for a string.
    """
    inputs: list[Any] = [
        ColSpec("string" if column.is_string else AnyType(), column.name, column.is_required)
        for column in input_columns
    ]
    label_type = _OUTPUT_TYPES[type(model.labels[0])]
    outputs: list[Any] = [ColSpec(label_type, model.input_schema.target)]
    if model.policy.allows_review:
        outputs = [ColSpec(label_type, "prediction"), ColSpec("boolean", "review")]
    params = ParamSchema([ParamSpec("probabilities", "boolean", False)])
    return ModelSignature(Schema(inputs) if inputs else None, Schema(outputs), params)


def _ensure_registered_model(client: MlflowClient, name: str) -> None:
    try:
        client.create_registered_model(name)
    except mlflow.MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
