import http.client
import threading

import pandas as pd
import pytest
from commands import overheard, overheard_json
from reference import fixed

from overheard import InputError, run, write_report
from overheard.record.slot_view import count_losses, describe_slot
from overheard.reporting.live_page import LivePage

FADES = [{"slot": 100, "link.path_loss_db": 126}, {"slot": 150, "link.path_loss_db": 150}]


@pytest.fixture(scope="module", params=["slot", "zmq"])
def fading(request, tmp_path_factory):
    overrides = fixed(0.2, [1, 1, 0], changes=FADES, **{"su.modulation_order": 16})
    return run(None, overrides, backend=request.param, slots=200, out=tmp_path_factory.mktemp("run") / "<i>")


def test_each_loss_gets_the_cause_that_the_scenario_gave_it(fading):
    table = fading.table()
    alone, collided = (table.su_sent == 1) & (table.pu_sent == 0), (table.su_sent == 1) & (table.pu_sent == 1)
    assert {(loss["node"], loss["cause"]): loss["slots"] for loss in count_losses(fading)} == {
        ("pu-tx", "collision of PU and SU"): collided.sum(),
        ("su-tx", "collision of PU and SU"): collided.sum(),
        ("su-tx", "too little SNR for the setting"): alone[100:150].sum(),
        ("su-tx", "no header was decoded"): alone[150:].sum(),
        ("su-tx", "missed its receiver's report"): table.su_sent[150:].sum(),
    }


def test_a_slot_shows_what_each_node_did_and_why_a_frame_was_lost(fading):
    weak = overheard_json("inspect", fading.path)["losses"][-1]["first"][0]
    lines = overheard("inspect", fading.path, "--slot", weak).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["pu-tx", "pu-rx", "su-tx", "su-rx", "lost"]
    assert "x 100 bytes, order 16, 17 dBm" in lines[2] and "received 0 frames" in lines[3]
    assert "too little SNR" in lines[4] and "one frame in ten is lost at 10." in lines[4]
    with pytest.raises(InputError, match="no slot 200"):
        describe_slot(fading, 200)


def test_a_transmitter_that_is_off_frequency_is_shown_to_miss_all_feedback(tmp_path):
    deaf = run(None, {"nodes.su-tx.carrier_offset_hz": 200e3}, slots=30, out=tmp_path)
    [loss] = count_losses(deaf)
    assert (loss["node"], loss["slots"]) == ("su-tx", 30) and "feedback" in loss["cause"]


def test_a_pu_that_is_hidden_from_a_cqi_system_is_named(tmp_path):
    keys = {"mac.feedback": "cqi", "links.pu-tx.su-rx.path_loss_db": 140}
    losses = count_losses(run(None, keys, backend="slot", slots=100, out=tmp_path))
    assert [loss["slots"] for loss in losses if "pilot" in loss["cause"]] == [100]


def test_a_figure_for_a_paper_comes_with_its_numbers(tmp_path):
    finished = run(None, fixed(0.3, [1, 1, 0]), backend="slot", out=tmp_path / "=first")
    write_report(finished, run(backend="slot", out=tmp_path / "second"))
    assert b"/MediaBox [ 0 0 252 " in (finished.path / "figures/learning_curve.pdf").read_bytes()
    points = pd.read_csv(finished.path / "figures/learning_curve.csv").groupby("series").value.last()
    assert points["'=first (slot), last 200 slots"] == pytest.approx(
        finished.table().su_delivered[-200:].mean()
    )
    assert points["this policy, exactly: 0.400"] == pytest.approx(0.4)


def test_the_live_page_is_served_to_this_machine_alone(fading):
    def get(path, **headers):
        connection = http.client.HTTPConnection(*page.server_address, timeout=60)
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    with LivePage(fading) as page:
        threading.Thread(target=page.serve_forever, daemon=True).start()
        (status, html), elsewhere, file = get("/"), get("/", Host="example.org"), get("/run.json")
        page.shutdown()
    assert (page.server_address[0], status, elsewhere[0], file[0]) == ("127.0.0.1", 200, 403, 404)
    assert "&lt;i&gt;: slot 200 of 200, finished" in html and "<script>" not in html
    assert ("Waterfall" in html) == (fading.scenario.run.backend == "zmq")
