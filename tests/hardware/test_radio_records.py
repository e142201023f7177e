"""What a run on radios leaves behind, and going on from it."""

import json

import numpy as np
import pytest
from killing import killed_copy
from virtual_radios import QUICK, bench_file, need

from mac.frames import Feedback, decode
from overheard import InputError, resume, run, write_report
from overheard.record.iq import read_snapshot
from overheard.resolving.load import load_scenario
from overheard.running.radios.samples import SampleSender, SampleStore
from overheard.wiring.network import slot_plan
from radio.modem.receiver import receive_all
from radio.recording import read_blocks

PAIR = "virtual-pluto-pair"


def beacons(blocks):
    frames = ((decode(heard.payload or b""), heard.start) for heard in receive_all(blocks))
    return {frame.slot: start for frame, start in frames if isinstance(frame, Feedback)}


def test_samples_are_saved_whole_and_drawn_in_the_report(tmp_path):
    need("pluto")
    bench = bench_file(tmp_path, PAIR, **QUICK)
    done = run(None, {"record.iq": ["su-tx"]}, bench=bench, slots=30, out=tmp_path / "run")
    recording, plan = done.path / "iq/su-tx.sigmf-meta", slot_plan(done.scenario)
    starts = beacons(read_blocks(recording))
    assert list(starts) == list(range(30))
    assert np.diff(list(starts.values())) == pytest.approx(plan.slot_samples, abs=5)
    metadata = json.loads(recording.read_text())
    assert metadata["captures"][0]["core:frequency"] == 2450e6
    assert sum(each["core:label"] == "frame" for each in metadata["annotations"]) > 30

    snapshot, first_slot = read_snapshot(done.path)
    assert beacons([snapshot])[first_slot] == pytest.approx(plan.feedback[0].start, abs=5)
    report = write_report(done).read_text()
    assert "Constellations" in report and "Waterfall" in report


@pytest.mark.parametrize(
    ("joined_at", "heard", "first_slot"), [(-70, 1000, 0), (250, 1000, 3), (0, 60_000, 480)]
)
def test_a_snapshot_starts_with_a_slot_however_the_samples_come(tmp_path, joined_at, heard, first_slot):
    scenario = load_scenario()
    store = SampleStore(scenario, tmp_path, 2450e6)
    sender = SampleSender(scenario, "su-rx", 100, lambda note: store.store("su-rx", note))
    positions = np.arange(joined_at, heard)
    for piece in np.array_split(positions, len(positions) // 37):
        sender.hear(int(piece[0]), piece.astype(np.complex64))
    sender.close()
    samples, slot = read_snapshot(tmp_path)
    assert slot == first_slot
    assert samples.real.tolist() == list(range(100 * slot, min(100 * slot + 2400, heard)))


def test_a_run_goes_on_as_if_it_had_never_stopped_but_not_on_another_bench(tmp_path):
    need("soapy")
    faults = [
        {"radio": radio, "kind": "overflow", "slot": slot} for radio, slot in (("su-tx", 8), ("pu-rx", 16.5))
    ]
    bench = bench_file(
        tmp_path, "virtual-soapy", **QUICK | {"virtual": QUICK["virtual"] | {"faults": faults}}
    )
    keys = {"mac.feedback": "hybrid", "channel.p_stay_good": 0.8, "guard.max_pu_delay_slots": 4}
    keys["changes"] = [{"slot": 25, "link.path_loss_db": 160}, {"slot": 50, "link.path_loss_db": 100}]
    whole = run(None, keys, bench=bench, slots=70, out=tmp_path / "whole")
    killed = killed_copy(whole, tmp_path / "killed", 0.55)
    assert whole.table()["invalid"][: killed.slots].any() and 30 < killed.slots < 45

    as_it_was = bench.read_text()
    bench.write_text(as_it_was.replace("turnaround_s = 0.008", "turnaround_s = 0.02"))
    with pytest.raises(InputError, match=r"turnaround of the bench .* has changed"):
        resume(killed)
    bench.write_text(as_it_was)
    assert resume(killed).table().equals(whole.table())
