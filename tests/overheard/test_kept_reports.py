"""No report takes the place of a comparison, and no failed write that of a whole file."""

import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from commands import overheard_json

from overheard import InputError, run, write_report
from overheard.files import write_whole
from overheard.record.iq import save_snapshot
from overheard.record.writer import RecordWriter


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    runs = [
        run(backend="slot", slots=50, seed=seed, out=folder / name)
        for seed, name in enumerate(["a", "second"])
    ]
    write_report(*runs)
    return folder


@pytest.fixture
def folder(compared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(compared, tmp_path / "copy"))


def contents(folder, *patterns):
    files = [file for pattern in patterns for file in Path(folder).glob(pattern) if file.is_file()]
    return {file.relative_to(folder): file.read_bytes() for file in files}


@contextmanager
def room_for(size):
    """Python ignores the signal, so a longer file fails as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_comparison_moves_aside_with_its_figures_and_a_runs_own_report_does_not(folder):
    comparison = contents("a", "report.html", "figures/*")
    assert b"second" in comparison[Path("figures/learning_curve.csv")]
    for _ in range(2):
        assert "second (slot)" not in write_report("a").read_text()
    assert contents("a/earlier-reports/1", "**/*") == comparison
    assert [path.name for path in Path("a/earlier-reports").iterdir()] == ["1"]


def test_out_takes_a_page_and_leaves_the_runs_and_any_other_file_alone(folder):
    before = contents("a", "**/*")
    assert overheard_json("report", "second", "a", "--out", "paper/both.html") == {
        "report": "paper/both.html"
    }
    assert Path("paper/both-figures/learning_curve.pdf").is_file()
    for out in ("paper/both.html", "a", "a/run.json"):
        with pytest.raises(InputError, match=r"never overwritten|cannot write"):
            write_report("second", out=out)
    assert contents("a", "**/*") == before
    assert not Path("second/report.html").exists()


def test_a_full_disk_leaves_each_file_as_it_was(folder):
    save_snapshot(Path("second"), np.ones(1000, np.complex64), 0)
    before = contents(".", "**/*")
    for write in (
        lambda: write_whole(Path("a/run.json"), 1000 * "new"),
        lambda: save_snapshot(Path("second"), np.zeros(1000, np.complex64), 1),
        lambda: write_report("a", "second"),
        lambda: RecordWriter(Path("a")).append(
            "checkpoints/su-tx.npz", before[Path("second/checkpoints/su-tx.npz")]
        ),
    ):
        with pytest.raises(OSError, match=r"File too large: '\w+/"), room_for(100):
            write()
    assert contents(".", "**/*") == before
