import json
import textwrap
from pathlib import Path

import pytest
from commands import overheard, overheard_json

from overheard import Agent, InputError
from overheard.checking import trial
from overheard.checking.check import check_agent
from overheard.wiring.agents import BUILT_IN

EXAMPLES = Path(__file__).parents[2] / "examples"
HEADER = "import random, time\nimport numpy as np\nfrom overheard import *\n\nclass Mine(Agent):\n"
ACT = "def act(self, seen): return 0.5\n"


def init(line):
    return f"def __init__(self, context): super().__init__(context); {line}\n"


def written(folder, body, header=HEADER):
    (folder / "mine.py").write_text(header + textwrap.indent(body, "    "))
    return f"{folder / 'mine.py'}:Mine"


COUNTS = init("self.n = 0") + ACT + "def learn(self, outcome): self.n += 1\n"
STATE = "def state(self): return {'n': self.n}\n"
RESTORE = "def restore(self, state): self.n = int(state['n'])\n"

MISTAKES = {
    "def act(self, seen) return 1": "SyntaxError",
    "pass": "There is no act()",
    "def select_action(self, seen): return 1": "Nothing calls select_action()",
    "def act(self): return 1": "def act(self, seen):",
    "def act(seen): return 1": "act takes (seen)",
    "async def act(self, seen): return 1": "async",
    ACT + "def learn(self, seen, action, reward): pass": "def learn(self, outcome):",
    ACT + "def lern(self, outcome): pass": "Nothing calls lern()",
    ACT + "def update(self, outcome): pass": "Nothing calls update()",
    ACT + "def __init__(self): pass": "def __init__(self, context):",
    ACT + "def __int__(self, context): pass": "Nothing calls __int__()",
    ACT + "def __init__(self, context): self.n = 0": "super().__init__(context)",
    ACT + "def __init__(self, context): self.rng = self.context.rng": "super().__init__(context)",
    ACT + init("1 / 0"): "__init__ raised ZeroDivisionError",
    ACT + init("self.state = 0"): "hides state()",
    ACT + "class Options: step: float = 1": "AgentOptions",
    "def act(self, seen):\n    if seen.arq != Arq.NACK: return 1": "Every path",
    "def act(self, seen): return float('nan')": "0 / 0",
    "def act(self, seen): return 7": "not an index",
    "def act(self, seen): return -1e-9": "clip it",
    "def act(self, seen): return np.array([0.5])": "not an array",
    "def act(self, seen): return 'send'": "Return one number",
    "def act(self, seen): return [1, 1, 0][seen.arq]": "arq MISSED (the PU's feedback was not heard",
    "def act(self, seen): return [1, 1, 0, 0][seen.arq]": "arq HIDDEN (with mac.feedback = cqi",
    "def act(self, seen): return [0, 1][seen.cqi]": "cqi UNKNOWN (feedback was missed",
    "def act(self, seen): return seen.queue": "An observation has",
    "def act(self, seen): return seen.arq != 'nack'": "Arq.NONE, Arq.ACK",
    "def act(self, seen): return seen.sensed in ('idle', 'off')": "Sensed.IDLE",
    ACT + "def learn(self, outcome): self.free = outcome.arq is None": "never a string or None",
    "def act(self, seen): return self.rng.random()": "Write self.context.rng",
    "def act(self, seen): return self.tabel[0]": "Set self.tabel in __init__",
    "def act(self, seen): return self.context.options['p']": "self.context.options.NAME",
    "def act(self, seen): return self.context.options.p": "self.context.options.NAME",
    "class Options(AgentOptions): p: float = 1\ndef act(self, seen): return self.Options.p": "options.NAME",
    ACT + "class Options(AgentOptions): p = 1": "`p = 1`. Give each option a type",
    "def act(self, seen): return self.context.model.arrival_rate": "not told the PU's parameters",
    "def act(self, seen): raise SystemExit(0)": "SystemExit",
    ACT + "def learn(self, outcome): 1 + outcome.delivered": "delivered None (the SU receiver's report",
    ACT + "def learn(self, outcome): 1 / outcome.access": "the guard overruled",
    ACT + "def learn(self, outcome): outcome.reward": "There is no reward",
    "def act(self, seen): return random.random()": "draws from random",
    "def act(self, seen): return np.random.rand() < 1e-9": "draws from np.random",
    "def act(self, seen): return np.random.default_rng().random()": "same seed differed",
    init("self.rng = np.random.default_rng()") + "def act(self, seen): return self.rng.random()": "self.rng",
    init("self.rng = random.Random(1)") + "def act(self, seen): return self.rng.random()": "fixed seed",
    init("np.random.seed(1)") + "def act(self, seen): return np.random.rand()": "np.random has a fixed seed",
    "seen = []\ndef act(self, seen): self.seen.append(seen); return 1 / len(self.seen)": "instances share",
    COUNTS + STATE: "no restore()",
    COUNTS + RESTORE: "gives it nothing",
    COUNTS + STATE + "def restor(self, state): pass": "Nothing calls restor()",
    COUNTS + STATE + "def restore(self, state): pass": "something else for n",
    COUNTS + STATE + "def restore(self, state): state['m']": "KeyError: 'm'",
    COUNTS + RESTORE + "def state(self): return {'n': {1: 2}}": "holds Python objects",
    COUNTS + RESTORE + "def state(self): return [self.n]": "not a dict",
    COUNTS + RESTORE + "def state(self): return {0: self.n}": "not a string",
    init("self.xs = []")
    + "def act(self, seen): self.xs.append(1); return 0\ndef state(self): return {'xs': self.xs}\n"
    + "def restore(self, state): self.xs = state['xs']": "After restore(), act() raised AttributeError",
}

SOUND = [
    "def act(self, seen): return seen.arq != Arq.NACK",
    "def act(self, seen): return np.where(seen.arq == Arq.NACK, 0, np.float32(0.5))",
    "def act(self, seen): return self.context.rng.random()",
    "arq = None\ndef act(self, seen): return self.arq is None or seen.arq.name == 'ACK'",
    "@staticmethod\ndef act(seen): return 1",
    init("self.rng = random.Random(int(context.rng.integers(2**32)))")
    + "def act(self, s): return self.rng.random()",
    init("np.random.seed(context.rng.integers(2**32))") + "def act(self, seen): return np.random.rand()",
    "def act(self, seen): return self.update(seen)\ndef update(self, seen): return 1\ndef stats(self): pass",
    COUNTS + STATE + RESTORE,
]


@pytest.mark.parametrize("body", MISTAKES)
def test_a_mistake_is_explained(tmp_path, body):
    findings = check_agent(written(tmp_path, body)).findings
    assert any(MISTAKES[body] in f"{problem} {fix}" for problem, fix in findings), findings
    assert len(findings) <= 2


@pytest.mark.parametrize("body", SOUND)
def test_a_sound_agent_gets_no_finding(tmp_path, body):
    assert check_agent(written(tmp_path, body), None, {"sensing.enabled": True}).findings == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_agents_keep_the_contract(name):
    keys = {"mac.feedback": "hybrid", "sensing.enabled": True, "mac.data_s": 0.25}
    keys |= {"agent.access": [1, 1, 0]} if name == "fixed" else {}
    assert check_agent(name, None, keys).findings == []


def test_a_class_that_is_no_agent_is_told_so(tmp_path):
    [finding] = check_agent(written(tmp_path, ACT, header="class Mine:\n")).findings
    assert "subclass of overheard.Agent" in finding.problem
    assert "subclass of overheard.Agent" in check_agent(dict).findings[0].problem


def test_an_instance_is_refused():
    with pytest.raises(InputError, match="the class itself, Agent"):
        check_agent(Agent(None))


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_table_that_a_checkpoint_leaves_out_is_noted(tmp_path, is_kept):
    body = init("self.n, self.q = 0, np.zeros(45)") + ACT
    body += "def learn(self, outcome): self.q[outcome.seen.state] += 1\n"
    body += "def state(self): return {'q': self.q}\n" if is_kept else STATE
    body += "def restore(self, state): self.q = state['q']" if is_kept else RESTORE
    report = check_agent(written(tmp_path, body))
    assert report.ok
    assert any("does not bring back self.q" in note for note in report.notes) != is_kept


def test_an_agent_for_one_kind_of_feedback_is_tried_with_that_alone(tmp_path):
    agent = written(tmp_path, "def act(self, seen): return [1, 1, 0, 0][seen.arq]")
    assert check_agent(agent, None, {"mac.feedback": "arq"}).ok
    assert not check_agent(agent, None, {"mac.feedback": "cqi"}).ok


def test_an_agent_is_too_slow_only_for_a_slot_that_is_shorter(tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_BUDGET_S", 0.0)
    agent = written(tmp_path, "def act(self, seen): time.sleep(0.005); return 0")
    [finding] = check_agent(agent).findings
    assert "too slow" in finding.problem
    assert check_agent(agent, None, {"mac.data_s": 0.25}).ok


def test_an_agent_that_never_answers_is_stopped_and_its_line_named(tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "STUCK_S", 0.3)
    [finding] = check_agent(written(tmp_path, "def act(self, seen): time.sleep(100)")).findings
    assert "no answer" in finding.problem
    assert "mine.py, line 6" in finding.problem


def test_a_fault_of_the_scenario_is_bad_input(tmp_path):
    (tmp_path / "s.toml").write_text("[pu]\narival_rate = 0.3\n")
    with pytest.raises(InputError, match=r"nearest valid key is pu\.arrival_rate"):
        check_agent(None, tmp_path / "s.toml")


def test_the_command_passes_the_example():
    assert overheard_json("check", f"{EXAMPLES}/agents/counting.py:Counting")["findings"] == []


def test_the_command_checks_a_scenarios_agent_and_its_json_stays_clean(tmp_path):
    written(tmp_path, "def act(self, seen): print('thinking')")
    (tmp_path / "s.toml").write_text("[agent]\nname = 'mine.py:Mine'\n")
    done = overheard("check", tmp_path / "s.toml", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], len(report["findings"])) == (2, False, 1)
    assert "Fix: Every path" in done.stderr
    assert "Traceback" not in done.stderr
