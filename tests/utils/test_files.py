import os

import pytest

from bench.utils.files import (
    create_directory_atomically,
    create_staging_directory,
    remove_abandoned_staging,
    write_atomically,
    write_output,
)
from bench.utils.formatting import escape_formula


def generate_then_fail():
    yield b"partial"
    raise ValueError("invalid row")


def test_write_output_streams_into_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output(pipe, iter([b"a", b"b"]))
        assert reader.read() == b"ab" and pipe.is_fifo()


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_write_output_keeps_link_and_mode(link_method, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    getattr(link, link_method)(target)
    with pytest.raises(ValueError, match="invalid row"):
        write_output(link, generate_then_fail())
    assert target.read_text() == "old"
    write_output(link, "new")
    assert target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o640
    assert link.samefile(target) and sorted(tmp_path.iterdir()) == [link, target]


def test_write_atomically_does_not_follow_symbolic_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    link.symlink_to(target)
    write_atomically(link, "new")
    assert (target.read_text(), link.read_text()) == ("old", "new")


@pytest.mark.parametrize("label", ["-0.5", "+1", "-0,5", "-1e-3", "+5%", "-", "+", "a=b"])
def test_escape_formula_keeps_signed_numbers(label):
    assert escape_formula(label) == label


@pytest.mark.parametrize("label", ["=1+1", "-1+1", "+A1", "@SUM(1)", "-1\n=2", "-2|cmd", "\t=1"])
def test_escape_formula_prefixes_formulas(label):
    assert escape_formula(label) == f"'{label}"


def test_remove_abandoned_staging_keeps_directory_in_use(tmp_path):
    with create_staging_directory(tmp_path) as staging:
        (abandoned := tmp_path / ".bench-staging-killed" / "files").mkdir(parents=True)
        remove_abandoned_staging(tmp_path)
        assert staging.is_dir() and not abandoned.parent.exists()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("exists", [False, True])
def test_create_directory_atomically_leaves_only_complete_content(exists, tmp_path):
    directory = tmp_path / "output"
    if exists:
        directory.mkdir()
    with pytest.raises(KeyboardInterrupt), create_directory_atomically(directory) as (_, content):
        (content / "partial").mkdir(parents=True)
        raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == ([directory] if exists else [])
    with create_directory_atomically(directory) as (_, content):
        (content / "data").mkdir(parents=True)
    assert sorted(tmp_path.rglob("*")) == [directory, directory / "data"]
