"""A run's directory is locked for as long as any process may write to it."""

import subprocess

import psutil
import pytest
from commands import OVERHEARD
from sweeps import eventually, is_gone

from overheard import InputError, Run, resume, run
from overheard.record import writer


def test_it_is_locked_at_every_write_of_its_manifest_and_before(tmp_path, monkeypatch):
    write_whole, written = writer.write_whole, []

    def write_after_trying(path, text):
        with pytest.raises(InputError, match="still going"):
            resume(tmp_path)
        written.append(path.name)
        write_whole(path, text)

    monkeypatch.setattr(writer, "write_whole", write_after_trying)
    run(backend="slot", slots=5, out=tmp_path)
    assert written == ["scenario.toml", "run.json", "run.json"]


@pytest.mark.parametrize("command", ["run", "emulator"])
def test_it_is_locked_before_any_node_has_started_and_until_the_last_is_gone(tmp_path, command):
    arguments = [*OVERHEARD, command, "--slots", "1000000", "--out", tmp_path / "run"]
    children = []
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        try:
            eventually((tmp_path / "run/run.json").exists)
            with pytest.raises(InputError, match="still going"):
                resume(tmp_path / "run")
            if command == "run":
                parent = psutil.Process(process.pid)
                children = eventually(
                    lambda: [each for each in parent.children() if "overheard emulator" in each.cmdline()]
                )
                children[0].suspend()
                process.kill()
                process.wait()
                with pytest.raises(InputError, match="still going"):
                    resume(tmp_path / "run")
        finally:
            for each in (process, *children):
                each.kill()
    eventually(lambda: all(is_gone(each.pid) for each in children) and is_free(tmp_path / "run"))
    assert Run(tmp_path / "run").manifest["status"] != "finished"


def is_free(run_dir):
    try:
        with writer.RecordWriter(run_dir).in_use():
            return True
    except InputError:
        return False


def test_a_run_that_finishes_as_it_is_resumed_is_left_alone(tmp_path, monkeypatch):
    finished = run(backend="slot", slots=5, out=tmp_path)
    manifest = (tmp_path / "run.json").read_text()
    writer.RecordWriter(tmp_path).update(status="unfinished")
    monkeypatch.setattr(writer, "lock_or_refuse", lambda *_: (tmp_path / "run.json").write_text(manifest))
    assert "resumed_at_slot" not in resume(finished).manifest
