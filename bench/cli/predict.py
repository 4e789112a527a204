"""`bench predict`: predict the rows of a file with an exported model."""

import argparse
import sys
from pathlib import Path

from bench.api.predict import predict_file
from bench.cli import print_warning
from bench.cli.dataset_flags import format_flags, translate_keys_to_flags
from bench.cli.model_flags import add_model_arguments, get_model_input
from bench.utils.formatting import format_count


@translate_keys_to_flags()
def main(arguments: list[str]) -> int:
    options = _build_parser().parse_args(arguments)
    predictions = predict_file(get_model_input(options), options.probabilities)
    if options.out:
        output_path = options.out.expanduser()
        predictions.write_csv(output_path)
        print(f"Wrote {format_count(predictions.reader.n_rows, 'prediction')} to {output_path}.")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(predictions.iter_csv())
        sys.stdout.buffer.flush()
    for note in predictions.reader.format_notes():
        print_warning(format_flags(note))
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bench predict", description="Print each row's number in the file and its class, as CSV."
    )
    parser.add_argument("--out", type=Path, metavar="CSV", help="write here instead")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    add_model_arguments(parser)
    return parser
