from itertools import count
from typing import NamedTuple

import pytest

from memory.formats import Found, Rejected, Skipped, read_path
from tests.support.logs import write_files


class Read(NamedTuple):
    runs: list
    rejected: list
    skipped: list


@pytest.fixture
def read_files(tmp_path):
    """Write files into a new folder, and read it, or only `given` within it."""
    numbers = count()

    def read(files, given=""):
        results = list(read_path(write_files(tmp_path / str(next(numbers)), files) / given))
        return Read(
            [result.transcript for result in results if isinstance(result, Found)],
            [result for result in results if isinstance(result, Rejected)],
            [result for result in results if isinstance(result, Skipped)],
        )

    return read


@pytest.fixture
def read_run(read_files):
    """The one run in a file whose name says nothing."""

    def read(content):
        [run], rejected, _ = read_files({"log": content}, "log")
        assert rejected == []
        return run

    return read
