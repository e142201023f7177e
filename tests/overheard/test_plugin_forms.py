"""A class gives the same run whether it is in a file, a package, an installed package or a script."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from killing import killed_copy
from sweeps import untimed

import overheard
from overheard import AccessEnv, InputError, Run, check_agent, exam, load_scenario, resume, run, sweep
from overheard.exams.checking import check_engine
from overheard.inputs import sources
from overheard.sweeping.inputs import Inputs
from overheard.sweeping.jobs import Job, execute
from overheard.wiring.agents import agent_class

CLASSES = """
import overheard
class Mine(overheard.Agent):
    class Options(overheard.AgentOptions):
        scale: float = 1.0
    def act(self, seen):
        return ACCESS * self.context.options.scale
class Steady(overheard.Engine):
    class Options(overheard.EngineOptions):
        power_dbm: float = 3
    def __init__(self, task, rng):
        self.setting = overheard.Setting(self.options.power_dbm, 4, 100)
        super().__init__(task, rng)
    def propose(self):
        return None
    def answer(self):
        return self.setting
"""
KEYS = {"guard.enabled": False, "agent.scale": 2, "engine.power_dbm": 7}
SMALL = {"slots": 30, "workers": 1, "figures": False}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lab", "tools")]:
        del sys.modules[name]


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def package(folder, is_namespace=False):
    write(folder / "lab/policies/mine.py", "from ..shared import ACCESS" + CLASSES)
    write(folder / "lab/shared.py", "ACCESS = 0.25")
    for name in () if is_namespace else ("lab", "lab/policies"):
        write(folder / name / "__init__.py")
    return {"agent": "lab.policies.mine:Mine", "engine": "lab.policies.mine:Steady"}


def notebook(code="ACCESS = 0.25" + CLASSES):
    names = {"__name__": "__main__"}
    exec(compile(code, "<cell 1>", "exec"), names)
    return names


def sent(finished):
    table = finished.table()
    return set(table.su_access), set(table.su_power_dbm[table.su_sent > 0])


@pytest.mark.parametrize("is_namespace", [False, True])
def test_a_package_is_repeated_with_the_code_that_it_ran_with_or_refused(tmp_path, is_namespace):
    names = package(tmp_path, is_namespace)
    first = run(None, KEYS, backend="slot", slots=30, **names)
    assert (sent(first), first.summary()["agent"]) == (({0.5}, {7}), names["agent"])
    sys.path.insert(0, str(tmp_path))  # the edited original must not win over the copy
    write(tmp_path / "lab/policies/mine.py", "ACCESS = 0.5" + CLASSES)
    assert sent(run(None, KEYS, backend="slot", slots=30, **names)) == ({1}, {7})
    assert run(first.path).table().equals(first.table())
    write(tmp_path / "lab/shared.py", "ACCESS = 0.125")
    with pytest.raises(InputError, match=r"shared\.py has changed"):
        run(first.path)
    shutil.rmtree(tmp_path / "lab")
    assert resume(killed_copy(first, tmp_path / "killed", 0.5)).table().equals(first.table())


def test_a_scenario_finds_a_package_beside_it_and_so_do_other_processes(tmp_path):
    names = package(tmp_path / "study")
    write(tmp_path / "study/s.toml", "\n".join(f"{key}.name = '{name}'" for key, name in names.items()))
    assert sent(run("study/s.toml", KEYS, backend="zmq", slots=12)) == ({0.5}, {7})
    with pytest.raises(InputError, match=r"module lab\.policies\.mine is not installed"):
        run(backend="slot", agent=names["agent"])


def test_an_installed_package_is_refused_once_any_of_its_files_has_changed(tmp_path):
    names = package(site := tmp_path / "site-packages")
    write(site / "lab/weights.txt", "1")
    sys.path.append(str(site))
    assert not sources.is_users(site / "lab/shared.py")
    first = run(None, KEYS, backend="slot", slots=30, **names)
    swept = sweep(None, KEYS, seeds=1, out="out", **names, **SMALL)
    assert swept.runs[0]["su_goodput_bps"] == run(first.path).summary()["su_goodput_bps"] > 0
    write(site / "lab/weights.txt", "2")
    for again in (lambda: run(first.path), lambda: sweep(None, KEYS, seeds=2, out="out", **names, **SMALL)):
        with pytest.raises(InputError, match=r"weights\.txt has changed"):
            again()


SCRIPT = f"""
import dataclasses, enum, functools, json, sys
import numpy as np
from tools.half import half
class Mood(enum.Enum):
    BOLD = 1
@dataclasses.dataclass
class Level:
    words: frozenset = frozenset("abcdef")
    table: object = dataclasses.field(default_factory=lambda: np.ones(3))
@functools.cache
def level():
    return half(Level().table[0] * Mood.BOLD.value) * ACCESS
ACCESS = float(sys.argv[1])
{CLASSES.replace("ACCESS", "level()")}
if "run" in sys.argv:
    overheard.run(None, {KEYS}, agent=Mine, engine=Steady, backend="zmq", slots=30, out="zmq")
swept = overheard.sweep(None, {KEYS}, agent=Mine, engine=Steady, seeds=int(sys.argv[2]), out="out", **{SMALL})
print(json.dumps([swept.resumed, swept.runs]))
"""


def test_a_scripts_classes_run_on_zmq_and_in_a_sweep_that_its_next_start_extends(tmp_path):
    def start(hash_seed, *arguments):
        command = [sys.executable, "code/study.py", *map(str, arguments)]
        environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    write(tmp_path / "code/tools/half.py", "def half(value): return value / 2")
    write(tmp_path / "code/study.py", SCRIPT)
    done = start(1, 0.5, 1, "run")
    assert done.returncode == 0, done.stderr
    [_, [swept]], on_zmq = json.loads(done.stdout), Run("zmq")
    assert sent(on_zmq) == ({0.5}, {7})
    assert (swept["agent"], swept["su_throughput"]) == ("Mine", on_zmq.summary()["su_throughput"])

    write(tmp_path / "code/study.py", "# Every line has moved.\n" + SCRIPT)
    assert json.loads(start(2, 0.5, 2).stdout)[0] == 1
    assert "holds a different sweep: agent.name is Mine with content" in start(1, 0.25, 3).stderr

    (tmp_path / "code/study.py").unlink()
    assert sent(run("zmq", backend="slot")) == ({0.5}, {7})
    write(tmp_path / "code/tools/half.py", "def half(value): return value / 4")
    with pytest.raises(InputError, match=r"half\.py has changed"):
        run("zmq", backend="slot")


def test_a_notebooks_class_runs_itself_and_a_repeat_runs_it_as_it_was():
    cell = notebook(
        "ACCESS, SEEN = 0.25, []" + CLASSES.replace("return ACCESS", "return SEEN.append(0) or ACCESS")
    )
    first = run(agent=cell["Mine"], backend="slot", slots=30)
    cell["ACCESS"] = 0.75
    assert run(first.path).table().equals(first.table())
    assert len(cell["SEEN"]) == 30
    assert set(run(agent=cell["Mine"], backend="slot", slots=30).table().su_access) == {0.75}


def test_data_that_a_notebooks_class_opens_counts(tmp_path):
    write(data := tmp_path / ".cache/access.txt", "0.25")
    cell = notebook(CLASSES.replace("ACCESS", f"float(__import__('pathlib').Path('{data}').read_text())"))
    first = run(agent=cell["Mine"], backend="slot", slots=9)
    moved = shutil.move(first.path, "moved")
    os.unlink(Run(moved).scenario.agent.name.rpartition(":")[0])  # noqa: PTH108
    assert set(run(moved).table().su_access) == {0.25}
    write(data, "0.75")
    with pytest.raises(InputError, match=r"access\.txt has changed"):
        run(moved)


def test_classes_are_varied_and_namesakes_are_told_apart():
    agents = [notebook(f"ACCESS = {access}" + CLASSES)["Mine"] for access in (0, 1)]
    engines = [{"name": notebook()["Steady"], "power_dbm": 20}]
    swept = sweep(vary={"agent": agents, "engine": engines}, seeds=1, out="out", **SMALL)
    assert [(each["agent"], each["su_throughput"] > 0) for each in swept.runs] == [
        ("Mine", False),
        ("Mine #2", True),
    ]
    assert swept.runs[0]["engine"] == {"name": "Steady", "power_dbm": 20}
    again = sweep(vary={"agent": agents, "engine": engines}, seeds=1, out="out", **SMALL)
    assert (again.resumed, untimed(again.runs)) == (2, untimed(swept.runs))


def test_a_class_that_cannot_be_pickled_runs_on_slot_and_is_refused_elsewhere_before_anything_starts(
    tmp_path,
):
    agent = notebook()["Mine"]
    agent.lock = threading.Lock()
    first = run(agent=agent, backend="slot", slots=9, out="first")
    for start in (
        lambda: run(agent=agent, backend="zmq", out="out"),
        lambda: sweep(agent=agent, out="out"),
        lambda: run(first.path, out="out"),
    ):
        with pytest.raises(InputError, match=r"Mine cannot be sent to another process .*_thread\.lock"):
            start()
    assert not (tmp_path / "out").exists()


def test_an_environment_with_a_notebooks_engine_can_be_pickled():
    environment = AccessEnv(None, {"engine.name": notebook()["Steady"], "engine.power_dbm": 9})
    environment.reset(seed=0)
    assert pickle.loads(pickle.dumps(environment)).step(10)[1] == environment.step(10)[1]


def test_opening_or_reporting_a_run_runs_none_of_its_code(tmp_path):
    shared = CLASSES.replace("scale: float = 1.0", "scale: float = 1.0\n        preset: str = ''")
    write(tmp_path / "mine.py", "open('ran', 'w').close()\nACCESS = 0.25" + shared)
    keys = {"agent.preset": "paper", "engine.budget": 5}
    in_file = run(None, keys, agent="mine.py:Mine", engine="mine.py:Steady", backend="slot", slots=9)
    cell = notebook(
        "import os\nACCESS = 0.25"
        + shared
        + "class Trap:\n    def __reduce__(self): return os.makedirs, ('ran', 0o700, True)"
    )
    cell["Mine"].trap = cell["Steady"].trap = cell["Trap"]()
    pickled = run(None, keys, agent=cell["Mine"], engine=cell["Steady"], backend="slot", slots=9)
    for name in ("mine.py", "ran"):
        (tmp_path / name).unlink()
    for finished in (in_file, pickled):
        Run(finished.path).summary()
        overheard.theory(finished.path)
        assert load_scenario(finished.path).agent.preset == "paper"
    overheard.write_report(in_file.path, pickled.path)
    assert not (tmp_path / "ran").exists()
    run(pickled.path)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"engine.powr_dbm": 1}, "with engine Steady: unknown key engine.powr_dbm; .* is engine.power_dbm"),
        ({"engine.power_dbm": "loud"}, "engine.power_dbm = loud is not valid"),
        ({"engine.name": "model", "engine.wieghts": 1}, "unknown key engine.wieghts; .* is engine.weights"),
        ({"engine.name": "exec:cat", "engine.depth": 1}, "unknown key engine.depth"),
        ({"agent.preset": "paper"}, "agent.preset = paper has no effect, as agent Mine does not take it"),
        ({"agent.scael": 1}, "with agent Mine: unknown key agent.scael"),
        ({"agent.name": dict}, "dict in builtins must be a subclass of overheard.Agent"),
        ({"agent.name": "json.tool:Mine"}, "json.tool has no class Mine"),
        ({"agent.name": "json.nothing:Mine"}, "module json.nothing is not installed"),
    ],
)
def test_a_bad_name_or_option_is_refused(keys, message):
    cell = notebook()
    with pytest.raises(InputError, match=message):
        run(None, {"agent.name": cell["Mine"], "engine.name": cell["Steady"]} | keys, backend="slot")


def test_an_engine_that_declares_no_options_may_use_those_names_itself():
    code = CLASSES.replace("(overheard.EngineOptions)", "").replace(
        "self.options.power_dbm", "self.options[0]"
    )
    engine = notebook(code)["Steady"]
    engine.options = (5,)
    assert sent(run(agent={"name": "fixed", "access": [1, 1, 0]}, engine=engine, backend="slot", slots=30))[
        1
    ] == {5}


def test_exams_and_checks_take_each_form_with_its_options(tmp_path):
    names, cell = package(tmp_path), notebook()
    for place, engine in enumerate((names["engine"], cell["Steady"])):
        sat = exam(engine, "paper", items=3, overrides={"engine.power_dbm": 9}, out=f"exam-{place}")
        assert {each.power_dbm for each in sat.responses} == {9}
        assert overheard.verify(sat.certificate).conditions.overrides == {"engine.power_dbm": 9}
        assert len(sat.conditions.engine.files) == 1
        with pytest.raises(InputError, match=r"unknown key engine\.powr"):
            exam(engine, "paper", overrides={"engine.powr": 9}, out="refused")
    assert not check_engine(cell["Steady"], {"engine.power_dbm": 0.5}).ok
    for agent in (names["agent"], cell["Mine"]):
        assert check_agent(agent, None, {"mac.feedback": "arq"}).ok
        assert not check_agent(agent, None, {"mac.feedback": "arq", "agent.scale": 5}).ok


def test_an_exam_goes_on_only_with_the_class_and_options_that_it_began_with(tmp_path):
    def sit(code=CLASSES, power_dbm=9):
        return exam(
            notebook(code)["Steady"], "paper", items=3, overrides={"engine.power_dbm": power_dbm}, out="out"
        )

    sit().certificate.unlink()
    with pytest.raises(InputError, match="files have changed"):
        sit(CLASSES.replace("4, 100", "8, 100"))
    with pytest.raises(InputError, match="holds a different exam: overrides"):
        sit(power_dbm=8)
    assert len(sit("\n\n" + CLASSES).record.sittings) == 2


def test_a_worker_without_the_users_files_runs_those_that_it_is_sent(tmp_path):
    engine = package(tmp_path / "code")["engine"]
    write(tmp_path / "code/tools/half.py", "def half(): return 0.25")
    sys.path.append(str(tmp_path / "code"))
    agent = notebook("from tools.half import half" + CLASSES.replace("ACCESS", "half()"))["Mine"]
    scenario = load_scenario(KEYS | {"run.backend": "slot", "agent.name": agent, "engine.name": engine})
    expected, contents = run(scenario).summary(), Inputs().of([scenario])
    for folder in (tmp_path / "code", os.path.dirname(scenario.agent.name)):  # noqa: PTH120
        shutil.rmtree(folder)
    [result] = execute(Job([0], [scenario], []), contents, lambda _: None)
    assert result.summary["su_goodput_bps"] == expected["su_goodput_bps"] > 0


@pytest.mark.parametrize(
    ("engine", "key", "default", "other"), [("ga", "population", 6, 3), ("gps", "starts", 4, 1)]
)
def test_the_built_in_searches_take_options(engine, key, default, other):
    def probes(overrides):
        return [each.probes for each in exam(engine, "paper", items=1, overrides=overrides).record.attempts]

    assert probes({}) == probes({f"engine.{key}": default}) != probes({f"engine.{key}": other})


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(["a", "é", "py", ".", ".py", ":", "/", " ", "~", ".cloudpickle"]), max_size=7)
)
def test_a_name_of_nothing_is_refused_in_words(parts):
    name = load_scenario({"agent.name": "".join(parts)}).agent.name
    with pytest.raises(InputError):
        agent_class(name)
