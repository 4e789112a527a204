"""Writing files and directories so that a failure loses no data, and is reported in one line.

Content is first written under a temporary name on the same file system, and then renamed.
"""

import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.utils.errors import UserError

type Content = str | bytes | Iterator[bytes]

_STAGING_PREFIX, _STAGING_LOCK = ".bench-staging-", ".lock"


def write_atomically(path: Path, content: Content, temporary_directory: Path | None = None) -> None:
    """Replace `path` by renaming a temporary file, so that readers never see partial content.

    A symbolic link is replaced and not followed, so a received study cannot redirect the write.

    Parameters
    ----------
    path : Path
    content : str, bytes or iterator of bytes
        A string is encoded as UTF-8.
    temporary_directory : Path, optional
        The location of the temporary file, on the same file system. The default is `path.parent`.
    """
    with translate_write_errors(path):
        _replace_file(path, content, temporary_directory or path.parent)


def write_output(path: Path, content: Content) -> None:
    """Write through a path that the user named, keeping its links, mode and owner.

    A regular file is unchanged if `content` raises. A named pipe receives it as a stream.
    """
    with translate_write_errors(path):
        status = path.stat() if path.exists() else None
        if status and not stat.S_ISREG(status.st_mode):
            with path.open("wb") as stream:
                stream.writelines(_to_chunks(content))
        elif status and status.st_nlink > 1:  # a rename would detach the other hard links
            with tempfile.TemporaryFile() as staged:
                staged.writelines(_to_chunks(content))
                staged.seek(0)
                with path.open("wb") as file:
                    shutil.copyfileobj(staged, file)
        else:
            target = path.resolve()
            _replace_file(target, content, target.parent, status)


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield an empty directory below `parent`, which is removed with its content on exit.

    It is locked meanwhile, so that another process can tell it from one that a kill left behind.
    """
    from filelock import FileLock  # slow to import, and `bench predict` does not need it

    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_staging(parent)
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix=_STAGING_PREFIX) as root,
        FileLock(Path(root, _STAGING_LOCK)),
    ):
        (staging := Path(root, "files")).mkdir()
        yield staging


def remove_abandoned_staging(parent: Path) -> None:
    """Remove the staging directories in `parent` whose process was killed."""
    from filelock import FileLock

    # "files" is created under the lock, so this skips a directory that is about to be locked.
    for staging in list(parent.glob(f"{_STAGING_PREFIX}*/files")):
        with suppress(OSError):  # which includes the timeout on a lock that is held
            FileLock(staging.with_name(_STAGING_LOCK)).acquire(blocking=False).lock.release()
            shutil.rmtree(staging.parent)


def move_files(source: Path, destination: Path, relative_paths: Sequence[str]) -> None:
    """Rename each of `relative_paths` from `source` into `destination`, in that order.

    Existing files are replaced. All subdirectories are created before anything is moved.
    """
    for directory in {Path(path).parent for path in relative_paths}:
        (destination / directory).mkdir(exist_ok=True)
    for path in relative_paths:
        (source / path).replace(destination / path)


def check_output_directory(directory: Path) -> None:
    """Raise a UserError unless `directory` is absent or empty, after removing abandoned staging."""
    remove_abandoned_staging(directory.parent)
    remove_abandoned_staging(directory)
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UserError(f"{directory} already exists. Remove it, or choose another --out.")


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[tuple[Path, Path]]:
    """Build `directory`, which is absent or empty, so that it stays so if the block fails.

    Yields
    ------
    staging : Path
        An empty directory for intermediate files.
    content : Path
        A path at which the caller creates a directory. On success it is renamed to `directory`,
        or if that exists, its entries are moved there.
    """
    with translate_write_errors(directory):
        exists = directory.is_dir()
        with create_staging_directory(directory if exists else directory.parent) as staging:
            content = staging / "content"
            yield staging, content
            if exists:
                move_files(content, directory, [entry.name for entry in content.iterdir()])
            else:
                content.rename(directory)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` that occurs while writing `path` to a `UserError`."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Previously saved files are intact. "
            "Free disk space or make the directory writable, then run the same command again."
        ) from error


def _replace_file(
    path: Path, content: Content, temporary_directory: Path, status: os.stat_result | None = None
) -> None:
    """Write a temporary file with the owner and mode of `status`, and rename it to `path`."""
    temporary = temporary_directory / f".{uuid.uuid4().hex}.tmp"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temporary.touch(0o600 if status else 0o666, exist_ok=False)
        with temporary.open("wb") as file:
            if status:
                if hasattr(os, "chown"):
                    with suppress(PermissionError):
                        os.chown(temporary, status.st_uid, status.st_gid)
                temporary.chmod(stat.S_IMODE(status.st_mode))
            file.writelines(_to_chunks(content))
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def _to_chunks(content: Content) -> Iterable[bytes]:
    if isinstance(content, str):
        return [content.encode()]
    return [content] if isinstance(content, bytes) else content
