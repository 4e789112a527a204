"""Write a study to a zip file, from which somebody else can reproduce its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.api.packing.bundle import Bundle, build_bundle
from bench.api.packing.environment import create_zip
from bench.results.study import Study
from bench.utils.errors import UserError
from bench.utils.files import write_output


@dataclass(frozen=True)
class PackResult:
    """A bundle, and the zip file that holds it."""

    bundle: Bundle
    path: Path
    n_bytes: int


def pack_study(
    study: Study,
    output_path: Path | None = None,
    include_data: bool = False,
    extra_files: Sequence[str] = (),
) -> PackResult:
    """Write the result of `build_bundle` to `output_path`, by default `STUDY.zip`."""
    path = output_path or Path(f"{study.name}.zip")
    if path.suffix.lower() != ".zip":
        raise UserError(f"--out must be a file name that ends in .zip, got {path}.")
    bundle = build_bundle(study, include_data, extra_files)
    content = create_zip(bundle.files)
    write_output(path, content)
    return PackResult(bundle, path, len(content))
