"""The `bench` command: argument parsing and printing for the workflows of `bench.api`.

Each key of `COMMANDS` is a module with a `main(arguments)`, imported only when it is called. No
command imports another; the remaining modules hold the flags and output that commands share.
"""

import os
import signal
import sys
from importlib import import_module

import bench
from bench.utils.errors import UserError

EXIT_INTERRUPTED = 130
COMMANDS = {
    "choose": "find the best model for a file within a time budget",
    "run": "run a sweep, log it to MLflow and report on it",
    "report": "write the HTML and PDF report of one or more studies",
    "ui": "open MLflow's UI on this directory's runs",
    "sync": "publish the records that MLflow lacks, or fetch them from it",
    "list": "show the options of each axis",
    "inspect": "show how a file is read, before anything is trained",
    "diff": "show what changed between two studies",
    "pack": "bundle a study, so that others can get the same scores",
    "rerun": "fit a study's cells again from its records, and compare",
    "export": "refit a cell on all rows and save it as a model",
    "predict": "predict a file's rows with an exported model",
    "score": "check an exported model on new rows, and find the columns that have drifted",
}


def main() -> None:
    sys.exit(run_command_line(sys.argv[1:]))


def run_command_line(arguments: list[str]) -> int:
    """Run the command in `arguments`, and return its exit code, which is 2 for a `UserError`."""
    command, *command_arguments = arguments or ["--help"]
    # Job schedulers stop a process with SIGTERM. Handle it as Ctrl-C.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if command in ("-h", "--help", "--version"):
            print(bench.__version__ if command == "--version" else _format_usage())
            return 0
        if command not in COMMANDS:
            raise UserError(f"There is no command '{command}'.\n\n{_format_usage()}")
        return import_module(f"bench.cli.{command}").main(command_arguments)
    except UserError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # the reader closed the pipe, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def print_warning(message: str) -> None:
    print(message, file=sys.stderr)


def _format_usage() -> str:
    lines = "".join(f"  {name:9}{purpose}\n" for name, purpose in COMMANDS.items())
    return (
        f"usage: bench COMMAND ...\n\n{lines}\n"
        "Start with `bench run experiment=quickstart`. `bench COMMAND --help` tells more."
    )
