"""Predict the rows of a file with an exported model, one batch at a time."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bench.models.export.batch_reader import BatchReader
from bench.models.export.jit_scorers import iter_with_jit
from bench.models.export.loader import LoadedModel, load_model_directory
from bench.runtime.model import RuntimeModel
from bench.spec.options import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.files import write_output
from bench.utils.formatting import escape_formula


@dataclass(frozen=True)
class ModelInput:
    """An exported model, and a file of rows for it.

    Attributes
    ----------
    model_directory : Path
        The directory that `bench export` wrote.
    data_path : Path
        A file in any format that `dataset=file` reads.
    read_options : mapping
        Keys of `DatasetSpec` that describe the file, such as `separator` and `day_first`.
    on_invalid : {"error", "missing"}
        What a value that is not a valid number or date becomes.
    trusted_types : sequence of str
        Dotted names of further Python types that the model may load.
    """

    model_directory: Path
    data_path: Path
    read_options: Mapping[str, Any] = field(default_factory=dict)
    on_invalid: Literal["error", "missing"] = "error"
    trusted_types: Sequence[str] = ()

    def open(self) -> tuple[LoadedModel, BatchReader]:
        """Load the model, and create a reader that parses the file as the training data was."""
        loaded = load_model_directory(self.model_directory.expanduser(), self.trusted_types)
        is_legacy = loaded.metadata.get("about", {}).get("record_format", 2) < 3
        spec = DatasetSpec(**self.read_options, legacy_reading=is_legacy)
        path = self.data_path.expanduser()
        return loaded, BatchReader(loaded.model.input_schema, path, spec, self.on_invalid)


@dataclass(frozen=True)
class PredictionStream:
    """Predictions that are computed while they are written.

    `reader` has the row count and the notes on the file once all rows are written.
    """

    model: RuntimeModel
    reader: BatchReader
    include_probabilities: bool

    def iter_csv(self) -> Iterator[bytes]:
        """Yield a CSV file in chunks. It has each row's number in the input, and its class."""
        escaped_labels = {label: escape_formula(label) for label in self.model.labels}
        for index, (model, (table, rows)) in enumerate(iter_with_jit(self.model, self.reader)):
            predictions = model.predict_table(rows, self.include_probabilities)
            arrays = {"row": table.row_numbers} | predictions
            columns = {name: values.tolist() for name, values in arrays.items()}
            columns["prediction"] = [escaped_labels[label] for label in columns["prediction"]]
            chunk = io.StringIO()
            writer = csv.writer(chunk, lineterminator="\n")
            if index == 0:
                writer.writerow(columns)
            writer.writerows(zip(*columns.values(), strict=True))
            yield chunk.getvalue().encode()

    def write_csv(self, output_path: Path) -> None:
        """Write `iter_csv` to `output_path`, which must not be the input file."""
        input_path = self.reader.path
        if output_path.exists() and input_path.exists() and output_path.samefile(input_path):
            raise UserError(f"--out would overwrite {input_path}. Choose another name.")
        write_output(output_path, self.iter_csv())


def predict_file(model_input: ModelInput, include_probabilities: bool = False) -> PredictionStream:
    """Load the model, and return its predictions of the file as a lazy stream."""
    loaded, reader = model_input.open()
    if include_probabilities and not loaded.model.has_probabilities:
        raise UserError("This model has no probabilities. Run its study again, and export that.")
    return PredictionStream(loaded.model, reader, include_probabilities)
