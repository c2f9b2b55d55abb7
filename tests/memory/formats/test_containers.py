"""CSV files and tar archives give what the same runs give as JSON."""

import csv
import io
import json
import tarfile

import pytest

from tests.support import logs
from tests.support.dialects import DIALECTS

ROW = {"task_id": "7", "messages": logs.chat(), "success": True}


def table(separator=",", header=tuple(ROW), cell=json.dumps):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(
        [header, ["7", cell(logs.chat()), "TRUE"]]
    )
    return text.getvalue()


def tarred(files, mode="w"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name, value in files.items():
            entry, content = tarfile.TarInfo(name), json.dumps(value).encode()
            if isinstance(value, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, value
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        table(),
        table("\t").encode("utf-16"),
        "\ufeffsep=;\r\n" + table(";") + ";;\r\n\r\n",
        "Runs of May, second try,\n,,\n" + table(),
        table(header=(" Task ID", "Messages ", "SUCCESS")),
        table(cell=repr),
        table(cell=lambda said: json.dumps(said, indent=1)),
        table().replace("\r\n", "\r"),
    ],
    ids=range(8),
)
def test_a_table_may_be_saved_in_any_ordinary_way(saved, read_run):
    assert read_run(saved) == read_run(ROW)


@pytest.mark.parametrize("dialect", ["harmony", "langchain dumpd", "pydantic-ai", "gemini"])
def test_a_parquet_column_may_be_in_any_dialect(dialect, read_run):
    import pyarrow
    from pyarrow import parquet

    row = {"rollout": DIALECTS[dialect]}
    parquet.write_table(pyarrow.Table.from_pylist([row]), packed := io.BytesIO())
    assert read_run(packed.getvalue()) == read_run(row)


def test_a_table_may_have_a_message_on_each_row(read_files):
    text = 'role,content\nuser,Which port\nassistant,"It is 81, or so, I think"\n'
    [run] = read_files({"chat.csv": text}).runs
    assert [turn.text for turn in run.turns] == ["Which port", "It is 81, or so, I think"]


def test_a_row_with_too_many_cells_is_rejected_by_its_line(read_files):
    runs, [rejected], _ = read_files({"runs.csv": table() + "1,2,3,4\n"})
    assert (len(runs), str(rejected)) == (
        1,
        "runs.csv, line 3: the row has 4 cells, and the header 3.",
    )


def test_a_table_of_other_things_is_skipped(read_files):
    runs, rejected, skipped = read_files({"a.csv": "task_id,outcome\n7,success\n", "b.json": ROW})
    assert (len(runs), rejected, [one.file for one in skipped]) == (1, [], ["a.csv"])


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_a_tar_archive_is_a_folder_whose_links_are_not_followed(mode, read_files, tmp_path):
    (outside := tmp_path / "outside.json").write_text(json.dumps(ROW))
    files = {"./T/T.traj": logs.swe_agent(), "./T/report.json": {"resolved": True}}
    [run], rejected, _ = read_files({"runs": tarred(files | {"link.json": str(outside)}, mode)})
    assert (run.task_id, run.outcome, rejected) == ("T", "success", [])


def test_a_tar_archive_that_was_cut_short_is_rejected(read_files):
    [rejected] = read_files({"runs.tar": tarred({"a.json": ROW})[:700]}).rejected
    assert "cut short" in rejected.reason
