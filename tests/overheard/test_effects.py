"""Every key takes effect or is refused."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from commands import overheard

from overheard import InputError, Run, Scenario, load_scenario, resume, run, theory, write_report
from overheard.resolving.effects import RULES
from overheard.running.simulation import Simulation, all_agents
from overheard.scenario.keys import keys_of
from overheard.scenario.model import Change
from overheard.sweeping.plan import make_plan
from overheard.sweeping.vary import parse_vary
from sim_backend.network import Interferer, Link, Node

EXAMPLES = Path(__file__).parents[2] / "examples/scenarios"
TWIN = Path(__file__).parent / "stored/calibration-format-1/emulator.toml"
TRACE = str(EXAMPLES / "trace.csv")
BASE = {"run.backend": "slot", "run.slots": 60, "agent.name": "nack-backoff", "guard.enabled": False}

TONE = {"kind": "tone", "received_dbm": -75, "offset_hz": 0}
NOISE = {"kind": "bursty", "received_dbm": -60, "duty": 0.5}
ENGINE = {"engine.name": "gps", "mac.data_s": 0.02, "pu.arrival_rate": 0.05}
RICIAN = {"link.fading": "rician", "link.path_loss_db": 120}
SENSING = {"sensing.enabled": True}
LEARNER = {"agent.name": "q-learning", "run.slots": 300}

# Each key, with a value and the other keys under which that changes a run.
LINK_CASES = {
    "path_loss_db": (140, {}),
    "delay_samples": (30, {}),
    "echoes": ([{"delay_samples": 2, "amplitude": 0.9}], {}),
    "fading": ("rayleigh", {}),
    "doppler_hz": (200, RICIAN),
    "k_factor_db": (-10, RICIAN),
}
NODE_CASES = {
    "carrier_offset_hz": (200e3, {}),
    "clock_offset_ppm": (200, {}),
    "phase_noise_deg": (30, {}),
    "phase_noise_bandwidth_hz": (100, {"nodes.su-rx.phase_noise_deg": 30}),
    "iq_gain_db": (3, {}),
    "iq_phase_deg": (20, {}),
    "dc_offset_dbfs": (0, {}),
    "converter_bits": (2, {}),
}
CASES = {
    "run.slots": (50, {}),
    "run.seed": (1, {}),
    "pu.arrival_rate": (0.6, {}),
    "pu.traffic": ("poisson", {}),
    "pu.mac": ("markov", {}),
    "pu.access": (0.5, {}),
    "pu.jam_slots": (3, {"pu.mac": "jammer"}),
    "pu.retry_limit": (0, {}),
    "pu.buffer_packets": (1, {}),
    "pu.deadline_slots": (1, {}),
    "guard.max_pu_loss": (0.9, {"pu.retry_limit": 0, "guard.enabled": True}),
    "agents": ({"su-tx": {"name": "silent"}}, {"agent.name": None}),
    "pu.burst_slots": (2, {"pu.traffic": "bursty"}),
    "pu.period_s": (0.02, {}),
    "pu.trace": (TRACE, {}),
    "pu.trace_bin_s": (0.01, {"pu.trace": TRACE}),
    "pu.trace_loop": (True, {"pu.trace": TRACE, "run.slots": None}),
    "pu.trace_start": ("seed", {"pu.trace": TRACE, "run.seed": 1}),
    "pu.count": (2, {}),
    "pu.power_dbm": (-30, {}),
    "pu.path_loss_db": (150, {}),
    "mac.feedback": ("cqi", {}),
    "mac.data_s": (0.004, {}),
    "mac.turnaround_s": (0.001, {}),
    "channel.p_stay_good": (0.5, {}),
    "channel.p_stay_bad": (0.9, {"channel.p_stay_good": 0.5}),
    "channel.feedback_loss": (0.5, {}),
    "channel.ack_loss": (0.5, {}),
    "channel.pu_error_rate": (0.5, {}),
    "channel.preset": ("pluto", {}),
    "channel.model": ("collision", {"engine.name": "random", "mac.data_s": 0.02}),
    "sensing.enabled": (True, {}),
    "sensing.p_detect": (0.3, SENSING),
    "sensing.p_false_alarm": (0.8, SENSING),
    "agent.name": ("silent", {}),
    "agent.access": ([0.5, 0, 0], {"agent.name": None}),
    "agent.reward_weight": (0.01, LEARNER),
    "agent.preset": ("paper", LEARNER),
    "engine.name": ("gps", {"mac.data_s": 0.02}),
    "engine.weights": ([0, 1, 0], ENGINE),
    "engine.max_power_dbm": (-5, ENGINE),
    "engine.max_error_rate": (1, ENGINE | {"engine.weights": [0, 1, 0], "run.slots": 150}),
    "engine.budget": (2, ENGINE),
    "guard.enabled": (True, {"agent.access": [1, 1, 1], "agent.name": "fixed"}),
    "guard.max_pu_delay_slots": (1, {"guard.enabled": True}),
    "su.power_dbm": (-30, {}),
    "su.modulation_order": (16, {}),
    "su.frame_bytes": (50, {}),
    "su.report_power_dbm": (-40, {}),
    "su.count": (2, {}),
    "su.sharing": ("contend", {"su.count": 2}),
    "interferers": ([TONE], {}),
    "interferers.0.kind": ("tone", {"interferers": [NOISE | {"duty": 0.1}]}),
    "interferers.0.received_dbm": (-120, {"interferers": [NOISE]}),
    "interferers.0.at": (["su-rx"], {"interferers": [NOISE]}),
    "interferers.0.offset_hz": (900e3, {"interferers": [TONE]}),
    "interferers.0.duty": (0.05, {"interferers": [NOISE]}),
    "interferers.0.mean_burst_s": (0.1, {"interferers": [NOISE]}),
    "changes": ([{"slot": 5, "pu.arrival_rate": 1}], {}),
    "changes.0.slot": (30, {"changes": [{"slot": 5, "pu.arrival_rate": 1}]}),
    "changes.0.pu.arrival_rate": (1, {"changes": [{"slot": 5}]}),
    "changes.0.interferers": ([NOISE], {"changes": [{"slot": 5}]}),
    **{f"nodes.su-rx.{key}": case for key, case in NODE_CASES.items()},
    **{
        f"{prefix}.{key}": (value, others | ({"changes": [{"slot": 5}]} if "changes" in prefix else {}))
        for prefix in ("link", "links.su-tx.su-rx", "changes.0.link", "changes.0.links.su-tx.su-rx")
        for key, (value, others) in LINK_CASES.items()
    },
}
NEEDING_OTHERS = [
    *("pu.burst_slots", "pu.trace_bin_s", "pu.trace_loop", "pu.trace_start", "channel.p_stay_bad"),
    *("sensing.p_detect", "sensing.p_false_alarm", "agent.reward_weight", "agent.preset", "su.sharing"),
    *(
        "engine.max_power_dbm",
        "engine.max_error_rate",
        "engine.budget",
        "link.doppler_hz",
        "link.k_factor_db",
    ),
    "nodes.su-rx.phase_noise_bandwidth_hz",
]
# These leave the rows of a run on slot alone, or need a file. Each is tested where it acts.
TESTED_ELSEWHERE = {"run.backend", "run.warmup_slots", "agent.checkpoint", "emulator.stall_s", "pu.schedule"}


def rows_of(keys):
    """Lists come from the file, so that an override can reach into them."""
    lists = {key: value for key, value in keys.items() if key in ("interferers", "changes")}
    scenario = load_scenario(lists, {key: value for key, value in keys.items() if key not in lists})
    simulation = Simulation(scenario)
    simulation.advance(all_agents(scenario), scenario.run.slots)
    return simulation.plan.slot_s, simulation.take_rows()


def test_every_key_has_a_case_here_or_is_refused_on_slot():
    keys = {*keys_of(Scenario), *keys_of(Node, "nodes.su-rx."), *keys_of(Interferer, "interferers.0.")}
    keys |= {*keys_of(Change, "changes.0."), *keys_of(Link, "links.su-tx.su-rx.")}
    keys |= set(keys_of(Link, "changes.0.links.su-tx.su-rx."))
    on_slot = load_scenario(BASE)
    for key in keys - {"links", "nodes", "changes.0.links", *CASES, *TESTED_ELSEWHERE}:
        assert any(rule.covers(key) and not rule.has_effect(on_slot, None) for rule in RULES), key


@pytest.mark.parametrize("key", CASES)
def test_a_key_changes_the_run(key):
    value, others = CASES[key]
    without = BASE | others | ({"run.slots": 20} if key.startswith("nodes") else {})
    assert rows_of(without | {key: value}) != rows_of(without)


@pytest.mark.parametrize("key", NEEDING_OTHERS)
def test_without_the_keys_that_it_needs_it_is_refused(key):
    with pytest.raises(InputError, match=f"^{key} = .* has no effect, as"):
        load_scenario(BASE | {key: CASES[key][0]})


COLLISION = {"run.backend": "slot", "channel.model": "collision"}


@pytest.mark.parametrize(
    ("keys", "refused", "remedy"),
    [
        (COLLISION | {"link.path_loss_db": 140}, "link.path_loss_db = 140", "physical"),
        (COLLISION | {"links.su-tx.pu-rx.path_loss_db": 100}, "links.su-tx.pu-rx.path_loss_db", "physical"),
        (COLLISION | {"su.power_dbm": 0}, "su.power_dbm", "physical"),
        (COLLISION | {"channel.preset": "pluto"}, "channel.preset", "physical"),
        (COLLISION | {"interferers": [TONE]}, "interferers.0.kind", "physical"),
        (COLLISION | {"changes": [{"slot": 5, "link.path_loss_db": 100}]}, "changes.0.link.path", "physical"),
        ({"channel.model": "collision"}, "channel.model", "back end slot"),
        ({"run.backend": "slot", "nodes.su-tx.block_samples": 64}, "nodes.su-tx.block_samples", "zmq"),
        ({"run.backend": "slot", "links.su-rx.pu-rx.path_loss_db": 60}, "links.su-rx.pu-rx", "zmq"),
        ({"run.backend": "slot", "emulator.join_s": 5}, "emulator.join_s", "zmq"),
        ({"run.backend": "slot", "record.iq": ["su-rx"]}, "record.iq", "zmq"),
        ({"hardware.paced": True}, "hardware.paced", "--bench"),
        ({"hardware.bench": "virtual-pluto", "run.backend": "zmq"}, "hardware.bench", "hardware"),
        ({"pu.trace": TRACE, "pu.arrival_rate": 0.9}, "pu.arrival_rate", "leave"),
        ({"pu.trace": TRACE, "pu.traffic": "poisson"}, "pu.trace", "pu.traffic = trace"),
        ({"pu.period_s": 0.01, "changes": [{"slot": 5, "pu.arrival_rate": 0.3}]}, "changes.0.pu", "leave"),
        ({"agent.name": "belief", "agent.access": [1, 1, 0]}, "agent.access", "fixed"),
        ({"agent.name": "dqn", "agent.target_rate": 0.5}, "agent.target_rate", "agent.discount"),
        ({"agent.name": "ddpg", "agent.min_cqi_access": 0.5}, "agent.min_cqi_access", "cqi"),
        ({"engine.max_power_dbm": -5}, "engine.max_power_dbm = -5", "su.power_dbm = 17"),
        ({"engine.name": "model", "engine.budget": 5}, "engine.budget", "gps"),
        ({"engine.name": "model", "su.modulation_order": 16}, "su.modulation_order", "engine fixed"),
        ({"link.fading": "rayleigh", "link.k_factor_db": 3}, "link.k_factor_db", "rician"),
        (RICIAN | {"links.pu-tx.pu-rx.doppler_hz": 9}, "links.pu-tx.pu-rx.doppler_hz", "rayleigh"),
        (SENSING | {"sensing.p_detect": 0.5, "links.pu-tx.su-tx.path_loss_db": 90}, "sensing.p_d", "[links]"),
        ({"interferers": [TONE | {"duty": 0.5}]}, "interferers.0.duty", "bursty"),
        ({"interferers": [NOISE | {"offset_hz": 0}]}, "interferers.0.offset_hz", "tone"),
        ({"changes": [{"slot": 2000, "pu.arrival_rate": 0.5}]}, "changes.0.slot = 2000", "run.slots"),
        ({"pu.arrival_rate": 0.1, "changes": [{"slot": 0, "pu.arrival_rate": 0.5}]}, "pu.arrival", "slot 0"),
    ],
)
def test_a_refusal_names_the_key_and_what_would_give_it_an_effect(keys, refused, remedy):
    for source, overrides in ((keys, None), (None, keys)):
        with pytest.raises(InputError, match="has no effect, as") as refusal:
            load_scenario(source, overrides)
        assert str(refusal.value).startswith(refused)
        assert remedy in str(refusal.value)


def test_the_command_refuses_in_one_line(tmp_path):
    done = overheard("run", "--set", "engine.max_power_dbm=-5", cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines()), list(tmp_path.iterdir())) == (2, 1, [])


def test_a_users_agent_is_asked_whether_it_takes_a_shared_option(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from overheard import Agent, AgentOptions\n"
        "class Plain(Agent): pass\n"
        "class Taking(Agent):\n    class Options(AgentOptions):\n        access: tuple = ()\n"
    )
    with pytest.raises(InputError, match="does not take it"):
        load_scenario({"agent.name": f"{tmp_path}/mine.py:Plain", "agent.preset": "paper"})
    kept = load_scenario({"agent.name": f"{tmp_path}/mine.py:Taking"}, {"agent.access": [1, 0, 0]})
    assert kept.agent.name.endswith("Taking")


@pytest.mark.parametrize("backend", ["slot", "zmq", "hardware"])
@pytest.mark.parametrize("file", [*sorted(EXAMPLES.glob("*.toml")), TWIN], ids=lambda path: path.stem)
def test_shipped_and_calibrated_scenarios_load_on_every_back_end_with_any_agent_and_engine(file, backend):
    bench = {"hardware.bench": "virtual-pluto"} if backend == "hardware" else {}
    for choice in ({"agent.name": "belief"}, {"engine.name": "model"}, {"engine.name": "fixed"}):
        scenario = load_scenario(file, {"run.backend": backend, "run.slots": 9} | bench | choice)
        assert load_scenario(scenario, {"run.backend": "slot"}).hardware.bench is None


def test_an_override_drops_the_options_of_the_choice_that_it_replaces_but_no_part_of_the_world():
    file = SENSING | {"sensing.p_detect": 0.7, "link.path_loss_db": 120, "engine.name": "model"}
    assert load_scenario(file, {"sensing.enabled": False}).sensing.p_detect == 0.9
    with pytest.raises(InputError, match=r"link\.path_loss_db = 120"):
        load_scenario(file, COLLISION)
    with pytest.raises(InputError, match=r"engine\.max_power_dbm = 3"):
        load_scenario(file | {"engine.max_power_dbm": 3}, {"engine.name": "fixed"})


def test_none_leaves_out_one_key_that_has_no_default():
    file = {"agent.name": "dqn", "agent.reward_weight": 2, "nodes.su-rx.converter_bits": 8}
    scenario = load_scenario(file, {"agent.reward_weight": None, "nodes.su-rx.converter_bits": "None"})
    assert (scenario.agent.name, scenario.agent.reward_weight) == ("dqn", None)
    assert scenario.nodes["su-rx"].converter_bits is None


@pytest.mark.parametrize("inside", ["", "scenario.toml"])
def test_overrides_on_a_record_take_effect_with_the_defaults_that_they_imply(tmp_path, inside):
    keys = {"agent.name": "greedy", "agent.collision_weight": 2, "pu.arrival_rate": 0.5}
    record = run(None, keys, backend="slot", out=tmp_path / "first").path / inside
    fixed = run(record, {"agent.access": [0, 0, 0]}, out=tmp_path / "fixed").summary()
    assert (fixed["agent"], fixed["su_throughput"]) == ("fixed", 0)
    assert load_scenario(record, {"engine.name": "model"}).mac.data_s == 0.02
    for rows in (2500, 30, 90):
        (tmp_path / "t.csv").write_text("arrivals\n" + "1\n0\n" * (rows // 2))
        record = run(record, {"pu.trace": tmp_path / "t.csv"}, out=tmp_path / str(rows)).path
        assert Run(record).table().pu_arrivals.tolist() == [1, 0] * (rows // 2)
    assert load_scenario(record, {"pu.traffic": "poisson"}).run.slots == 2000


def test_a_trace_over_a_file_runs_as_long_as_both_allow():
    scenario = load_scenario(EXAMPLES / "pluto.toml", {"pu.trace": TRACE})
    assert (scenario.pu.traffic, scenario.run.slots) == ("trace", 200)
    assert load_scenario({"run.slots": 50, "pu.traffic": "bursty"}, {"pu.trace": TRACE}).run.slots == 50


def test_a_stored_run_with_keys_that_are_now_refused_reports_resumes_and_repeats(tmp_path):
    first = run(None, backend="slot", agent="nack-backoff", slots=100, out=tmp_path / "first")
    old = Path(shutil.copytree(first.path, tmp_path / "old"))
    tables = first.scenario.as_tables()
    tables["pu"]["burst_slots"], tables["sensing"]["p_detect"], tables["agent"]["preset"] = 3, 0.5, "paper"
    tables["engine"]["max_power_dbm"], tables["channel"]["p_stay_bad"] = -5, 0.5
    del tables["pu"]["trace_loop"], tables["pu"]["trace_start"]
    (old / "scenario.toml").write_text(tomli_w.dumps(tables))
    (old / "run.json").write_text((old / "run.json").read_text().replace('"finished"', '"interrupted"'))
    Run(old).rewind(40)
    assert theory(old) == theory()
    assert write_report(old).exists()
    for again in (resume(old), run(old, out=tmp_path / "again")):
        assert np.array_equal(again.table(), first.table())


def plan(*options, **overrides):
    return make_plan(None, overrides, parse_vary(options), 2)


@pytest.mark.parametrize(
    "options",
    [
        ["pu.burst_slots=2,50"],
        ["sensing.p_detect=0.9,0.5"],
        ["agent.reward_weight=1,2", "agent=belief,silent"],
        ["engine.max_power_dbm=18,20"],
        ["link.doppler_hz=1,10"],
        ["pu.arrival_rate=0.2,0.4", f"pu.trace={TRACE}"],
    ],
)
def test_a_sweep_refuses_a_key_that_none_of_its_runs_uses(options):
    with pytest.raises(InputError, match=f"^{options[0].partition('=')[0]} = .* has no effect"):
        plan(*options)


@pytest.mark.parametrize(
    "options",
    [
        ["agent=silent,fixed", "agent.access=[1,1,0],[1,0,0]"],
        ["engine=fixed,gps", "engine.budget=5,9", "su.power_dbm=3"],
        ["sensing.enabled=true,false", "sensing.p_detect=0.5,0.7"],
        ["run.backend=slot,zmq", "nodes.su-tx.block_samples=64,128"],
        ["pu.traffic=bernoulli,trace", "pu.arrival_rate=0.2,0.4", f"pu.trace={TRACE}"],
    ],
)
def test_a_sweep_carries_a_key_that_some_of_its_runs_use(options):
    assert len(plan(*options).points) == 4
