from pathlib import Path

import pytest
import tomli_w
from commands import overheard
from hypothesis import given
from hypothesis import strategies as st

from overheard import InputError, Scenario, load_scenario, run
from overheard.resolving.load import parse_assignments
from overheard.scenario.keys import keys_of

EXAMPLES = sorted((Path(__file__).parents[2] / "examples/scenarios").glob("*.toml"))
KEYS = list(keys_of(Scenario))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_runs_and_its_record_reads_back_as_the_same_scenario(example, tmp_path):
    finished = run(example, backend="slot", slots=200, out=tmp_path)
    assert finished.summary()["su_throughput"] > 0
    resolved = load_scenario(example, {"run.backend": "slot", "run.slots": 200})
    assert load_scenario(tmp_path / "scenario.toml").fingerprint() == resolved.fingerprint()


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("pu.arival_rate=0.3", ["pu.arival_rate", "pu.arrival_rate"]),
        ("arrival_rate=0.3", ["nearest valid key is pu.arrival_rate"]),
        ("sensor.p_detect=0.3", ["sensor.p_detect", "sensing.p_detect"]),
        ("links.pu-rx.su-tx.pathloss=1", ["links.pu-rx.su-tx.path_loss_db"]),
        ("links.pu-rx.sutx.path_loss_db=1", ["sutx", "su-tx"]),
        ("changes=[{slot=5, pu.arrival=0.1}]", ["changes.0.pu.arrival_rate"]),
        ("agent.acess=[1,1,0]", ["agent.acess", "agent.access"]),
        ("agent.name=qlearn", ["qlearn", "nearest is q-learning"]),
        ("agent.name=fixed", ["agent.access must be set"]),
        ("agent.name=nowhere.py:Mine", ["nowhere.py does not exist"]),
        ("agent.access=[1,1]", ["agent.access", "too short"]),
        ("agent.access=[1,2,0]", ["agent.access", "less than or equal to 1"]),
        ("pu.arrival_rate=1.5", ["pu.arrival_rate = 1.5", "less than or equal to 1"]),
        ("pu.arrival_rate=nan", ["pu.arrival_rate"]),
        ("pu.arrival_rate=true", ["pu.arrival_rate"]),
        ("pu=3", ["pu is a table"]),
        ("pu.traffic=trace", ["needs pu.trace"]),
        ("mac.feedback=hybird", ["mac.feedback", "nearest is 'hybrid'"]),
        ("mac.data_s=1e-5", ["mac.data_s", "the least is"]),
        ("su.modulation_order=15", ["su.modulation_order", "nearest is 16"]),
        ("su.frame_bytes=1500", ["su.frame_bytes", "mac.data_s"]),
        ("sensing.p_detect=0.05", ["sensing.p_detect", "sensing.p_false_alarm"]),
        ("channel.p_stay_bad=1", ["no steady state"]),
        ("run.warmup_slots=2000", ["run.warmup_slots"]),
        ("run.slots=1e12", ["run.slots", "1000000000"]),
        ("no equals sign", ["KEY=VALUE"]),
    ],
)
def test_a_bad_key_or_value_is_named_before_anything_starts(tmp_path, assignment, words):
    with pytest.raises(InputError) as refusal:
        run(None, parse_assignments([assignment]), out=tmp_path / "run")
    assert all(word in str(refusal.value) for word in words), refusal.value
    assert not (tmp_path / "run").exists()


def test_bad_input_is_one_line_and_status_2(tmp_path):
    done = overheard("run", "--set", "pu.arival_rate=0.3", "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert not list(tmp_path.iterdir())


def test_a_file_as_windows_saves_it_and_people_type_it(tmp_path):
    file = tmp_path / "typed.toml"
    file.write_bytes(b'\xef\xbb\xbf\r\n[PU]\r\nArrival_Rate = "0.4"\r\n\r\n[mac]\r\nfeedback = "Hybrid"\r\n')
    assert load_scenario(file) == load_scenario({"pu.arrival_rate": 0.4, "mac": {"feedback": "hybrid"}})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[pu\n", "line 1"),
        ("[pu]".encode("utf-16"), "UTF-8"),
        (b"#" * (2 << 20), "1 MiB"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nests deeper"),
        (b"[pu]\ncount = 1\n[PU]\ncount = 2", "pu.count is set twice"),
    ],
    ids=["syntax", "utf-16", "size", "nesting", "twice"],
)
def test_an_unreadable_file_is_refused_with_the_cause(tmp_path, content, words):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        load_scenario(tmp_path / "bad.toml")


scalars = st.one_of(
    st.booleans(), st.integers(-2, 300), st.floats(), st.sampled_from(["", "arq", "pu-rx", "a.py"])
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["slot", "su-tx", "x"]), inner)
    ),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from([*KEYS, "pu", "agent", "run", "links.pu-tx", "x.y"]), values, max_size=2)
)
def test_any_overrides_are_refused_or_survive_being_stored(overrides):
    try:
        scenario = load_scenario(None, overrides)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert tomli_w.dumps(load_scenario(scenario).as_tables()) == tomli_w.dumps(scenario.as_tables())


def test_a_cap_that_cannot_be_verified_is_refused():
    with pytest.raises(InputError, match="cannot be verified"):
        load_scenario({"mac.feedback": "cqi", "guard.max_pu_delay_slots": 3})


@pytest.mark.parametrize(
    "text",
    [
        "arrivals\n2\n0\n1\n0\n",
        "\ufeffLoad on Monday\r\n\r\nSlot;Arrivals\r\n0;2\r\n1;0\r\n2;1,0\r\n3;0\r\n;\r\n",
    ],
)
def test_a_trace_gives_the_arrivals_and_the_length_of_the_run(tmp_path, text):
    (tmp_path / "load.csv").write_text(text, newline="")
    (tmp_path / "scenario.toml").write_text('pu.trace = "load.csv"')
    table = run(tmp_path / "scenario.toml", backend="slot", agent="silent", out=tmp_path / "run").table()
    assert table.pu_arrivals.tolist() == [2, 0, 1, 0]
    assert table.pu_queue.tolist() == [0, 2, 1, 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("slot,load\n0,1\n", "arrivals"),
        ("arrivals\n1\n0.5\n", "row 3"),
        ("arrivals\n-1\n1\n", "row 2"),
        ("slot,arrivals\n0,1\n1,\n2,0\n", "row 3"),
        ("slot,arrivals\n,1\n1,0\n", "row 2"),
        ("slot,arrivals\n0,1\n2,0\n", "row 3"),
        ("arrivals\n1\n", "only 1 slots"),
    ],
)
def test_a_bad_trace_is_refused_with_the_place(tmp_path, text, words):
    (tmp_path / "load.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        load_scenario({"pu.trace": tmp_path / "load.csv", "run.slots": 2})
