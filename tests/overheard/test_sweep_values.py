import json
import math

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from overheard import InputError
from overheard.intervals import interval
from overheard.sweeping.plan import make_plan
from overheard.sweeping.vary import parse_vary, plain_vary

scalars = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
texts = st.text("a ,[]{}='\"\\")


def plan(*options, source=None, seeds=1, **overrides):
    return make_plan(source, {"agent.name": "silent"} | overrides, plain_vary(parse_vary(options)), seeds)


@given(st.lists(st.recursive(scalars | texts, st.lists, max_leaves=5), min_size=1, max_size=4))
def test_values_come_back_as_they_were_written(values):
    assert parse_vary(["k=" + ",".join(map(json.dumps, values))]) == {"k": values}


@given(st.text("ab=,[]{}'\" \\\n1."))
def test_any_text_gives_values_or_a_message(text):
    try:
        assert all(parse_vary([text]).values())
    except InputError as error:
        assert "--vary" in str(error)


def test_values_are_read_as_people_type_them():
    assert parse_vary([" Agent = dqn, bob's.py:A ,'a,b'", "x={a=1,b=[1,2]},[1, 0]"]) == {
        "agent": ["dqn", "bob's.py:A", "a,b"],
        "x": [{"a": 1, "b": [1, 2]}, [1, 0]],
    }
    assert plain_vary({"k": np.linspace(0, 1, 3), "t": [(1, 0)]}) == {"k": [0, 0.5, 1], "t": [[1, 0]]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["pu.arrival_rate"], "KEY=V1,V2"),
        (["pu.arrival_rate=0.1,"], "empty value"),
        (["agent.access=[1,1,0],[1,0"], "bracket"),
        (["pu.arrival_rate=0.1", "pu.arrival_rate=0.2"], "twice"),
        (["pu.arival_rate=0.1"], "nearest valid key is pu.arrival_rate"),
        (["pu.arrival_rate=0.1,1.5"], "at pu.arrival_rate=1.5"),
        (["pu.arrival_rate=0.1,0.10"], "the same scenario"),
        (["agent=silent,beleif"], "the nearest is belief"),
        (["agent=silent,fixed"], "agent.access must be set"),
        (["agent=missing.py:A"], "missing.py"),
        (["mac.feedback=arq,cqi", "guard.max_pu_delay_slots=3"], "at mac.feedback=cqi"),
        (["run.backend=zmq", "record.iq=['su-rx']"], "keeps no samples"),
        (["engine=fixed,nonsense"], "at engine=nonsense"),
        (["run.seed=1,2"], "--seeds N"),
        ([f"k{key}=1,2,3,4,5,6,7,8,9,10" for key in range(30)], "limit of 10,000"),
    ],
)
def test_a_bad_value_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        plan(*options)


@pytest.mark.parametrize(("seeds", "message"), [(0, "at least 1"), (10**12, "the limit is 100,000")])
def test_the_number_of_seeds_has_limits(seeds, message):
    with pytest.raises(InputError, match=message):
        plan(seeds=seeds)


def test_the_back_end_is_slot_unless_the_file_names_one_and_none_lifts_its_cap(tmp_path):
    file = tmp_path / "s.toml"
    file.write_text(tomli_w.dumps({"guard": {"max_pu_delay_slots": 2}}))
    points = plan("guard.max_pu_delay_slots=none,4", source=file).points
    assert [point.scenario.guard.max_pu_delay_slots for point in points] == [None, 4]
    assert {point.scenario.run.backend for point in points} == {"slot"}
    file.write_text(tomli_w.dumps({"run": {"backend": "zmq"}, "link": {"fading": "rayleigh"}}))
    [point] = plan("link.fading=none", source=file).points
    assert (point.scenario.run.backend, point.scenario.link.fading) == ("zmq", "none")


def test_a_table_gives_each_agent_its_own_options():
    points = plan('agent={name="fixed",access=[1,0,0]},silent').points
    assert [(point.scenario.agent.name, point.scenario.agent.access) for point in points] == [
        ("fixed", (1, 0, 0)),
        ("silent", None),
    ]


def test_intervals_agree_with_scipys_t_test():
    samples = np.random.default_rng(0).normal(size=(3, 7))
    samples[1, 2:] = samples[2, 1:] = math.nan
    mean, low, high = interval(samples)
    for row in range(2):
        expected = stats.ttest_1samp(samples[row], 0, nan_policy="omit").confidence_interval(0.95)
        assert (low[row], high[row]) == pytest.approx(tuple(expected))
    assert mean[2] == samples[2, 0]
    assert np.isnan([low[2], high[2]]).all()
