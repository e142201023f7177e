"""Each SU can have an agent of its own."""

import json

import numpy as np
import pytest
from commands import overheard
from killing import killed_copy

from overheard import Agent, InputError, check_agent, load_scenario, resume, run, sweep

QUIET = {"pu.arrival_rate": 0, "guard.enabled": False}
CONSTANT = """
import overheard
class Constant(overheard.Agent):
    class Options(overheard.AgentOptions):
        odds: float = {}
    def act(self, seen):
        return self.context.options.odds
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, odds in (("a", 0.25), ("b", 0.75)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(CONSTANT.format(odds))


def accesses(finished):
    return [set(rows["access"].tolist()) for rows in finished.block(0, finished.slots).su_tx]


def test_a_table_with_a_name_stands_alone_and_one_without_lies_over_the_shared_one(tmp_path):
    (tmp_path / "a/s.toml").write_text(
        "su.count = 4\n[agent]\nname = 'mine.py:Constant'\nodds = 0.5\n[agents.su-tx-1]\nodds = 0.125\n"
        "[agents.su-tx-2]\nname = '../b/mine.py:Constant'\n"
    )
    done = overheard(
        "run", "a/s.toml", "--set", "agents.su-tx-3.name=silent", "--slots", 12, "--out", "zmq", "--json"
    )
    assert [name.rpartition("/")[2] for name in json.loads(done.stdout)["agents"]] == [
        *["mine.py:Constant"] * 3,
        "silent",
    ]
    (tmp_path / "b/mine.py").write_text(CONSTANT.format(1))
    on_slot = run("zmq", backend="slot")
    assert accesses(on_slot) == accesses(resume("zmq")) == [{0.5}, {0.125}, {0.75}, {0}]
    assert accesses(run(on_slot.path, {"agents.su-tx-2.name": "b/mine.py:Constant"}))[2] == {1}


def test_contending_sus_get_what_their_own_probabilities_give():
    class Often(Agent):
        def act(self, seen):
            return 0.6

    slots, agents = 20_000, [Often, {"name": "a/mine.py:Constant", "odds": 0.2}]
    keys = QUIET | {"su.sharing": "contend", "channel.model": "collision"}
    summary = run(None, keys, agent=agents, backend="slot", slots=slots).summary()
    assert summary["agents"][0] == "Often"
    assert summary["su_throughputs"] == pytest.approx([0.6 * 0.8, 0.2 * 0.4], abs=4 * np.sqrt(0.25 / slots))


def test_each_goes_on_from_its_own_checkpoint_and_a_killed_run_resumes(tmp_path):
    class Ageing(Agent):
        age = 0

        def act(self, seen):
            self.age += 1
            return self.age / 128

        def state(self):
            return {"age": self.age}

        def restore(self, state):
            self.age = int(state["age"])

    options = {"agent": ["silent", "q-learning", Ageing], "backend": "slot"}
    first = run(slots=63, **options)
    assert resume(killed_copy(first, tmp_path / "killed", 0.5)).table().equals(first.table())
    for key, age in (("agent", 64), ("agents.su-tx-2", 64), ("agents.su-tx-1", 1)):
        assert accesses(run(None, {f"{key}.checkpoint": first.path}, slots=1, **options))[2] == {age / 128}
    with pytest.raises(InputError, match="it is of agent Ageing, not QLearning"):
        run(None, {"agent.checkpoint": first.path}, agent=["silent", *["q-learning"] * 2], backend="slot")


def test_a_sweep_varies_one_sus_agent_and_is_held_to_its_file(tmp_path):
    def swept(seeds):
        vary = {"agents.su-tx-1": ["silent", {"name": "b/mine.py:Constant", "odds": 1}]}
        keys = QUIET | {"su.count": 2}
        return sweep(
            None, keys, vary=vary, agent="silent", seeds=seeds, slots=20, workers=1, figures=False, out="out"
        )

    assert [each["su_throughputs"] for each in swept(1).runs] == [[0, 0], [0, 0.5]]
    (tmp_path / "b/mine.py").write_text(CONSTANT.format(0))
    with pytest.raises(InputError, match=r"different sweep: agents\.su-tx-1\.name"):
        swept(2)


def test_check_tries_each_agent():
    agents = ["silent", {"name": "a/mine.py:Constant", "odds": 2}]
    [finding] = check_agent(agents, None, {"mac.feedback": "arq"}).findings
    assert "mine.py:Constant: act() returned no probability" in finding.problem


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"agents.su-tx-2.name": "silent"}, "agents.su-tx-2 names no SU's .* they are su-tx, su-tx-1"),
        ({"agents.su-tx-1.name": "silnt"}, "the nearest is silent"),
        ({"agents.su-tx-1": "silent"}, "agents.su-tx-1 is a table of keys"),
        ({"agents.su-tx-1.odds": 1}, "with agent belief: unknown key agents.su-tx-1.odds"),
        ({"agents.su-tx-1.preset": "paper"}, "agents.su-tx-1.preset = paper has no effect, as agent belief"),
        (
            {"agents.su-tx-1.name": "q-learning", "agent.preset": "paper"},
            "agent.preset = paper has no effect",
        ),
        (
            {"agents.su-tx.name": "silent", "agents.su-tx-1.name": "silent", "agent.name": "greedy"},
            r"agent.name = greedy has no effect, as \[agents\] gives each SU its own",
        ),
    ],
)
def test_a_key_that_reaches_no_agent_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        run(None, {"su.count": 2} | keys, backend="slot")


def test_a_scenario_reads_back_as_itself():
    scenario = load_scenario({"su.count": 2, "agent.name": "q-learning", "agents.su-tx-1.preset": "paper"})
    assert load_scenario(scenario).for_su(1).agent.name == "q-learning"
    assert load_scenario(scenario).as_tables() == scenario.as_tables()
