"""Traffic from captures, tables and sources. Expected slots are worked out here, from the packets' times."""

import contextlib
import gzip
import pickle
import struct
from datetime import UTC, datetime, timedelta
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from commands import overheard_json
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from overheard import InputError, Run, load_scenario, run
from overheard.sweeping.plan import make_plan
from overheard.wiring.network import slot_plan
from overheard.wiring.traffic import arrivals

SLOT_US = 2844
EPOCH_S = 1_799_971_199  # a second before a midnight, UTC
# Gaps of 10 ms on average, with one packet on a slot's very edge and one just before it.
TIMES_US = np.sort([0, 100 * SLOT_US, 200 * SLOT_US - 1, *np.random.default_rng(1).integers(1, 3e6, 297)])
EXPECTED = np.bincount(TIMES_US // SLOT_US).tolist()
DATES = [datetime.fromtimestamp(EPOCH_S, UTC) + timedelta(microseconds=int(time)) for time in TIMES_US]


def offered(scenario):
    sources = [arrivals(scenario, pu) for pu in range(scenario.pu.count)]
    return [next(sources[slot % len(sources)]) for slot in range(scenario.run.slots)]


def counts_of(tmp_path, content, keys=None):
    path = tmp_path / f"trace-{len(list(tmp_path.iterdir()))}"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return offered(load_scenario(None, {"pu.trace": path} | (keys or {})))


def pcap(times_us, order="<", nano=False, link_type=1):
    data = struct.pack(f"{order}IHHiIII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 0, 0, 8, link_type)
    for time in times_us:
        seconds, rest = divmod(int(time), 10**6)
        data += struct.pack(f"{order}4I", EPOCH_S + seconds, rest * (1000 if nano else 1), 8, 200) + bytes(8)
    return data


def pcapng(times_us, order="<"):
    """Packets take turns on two interfaces: one in microseconds, and one in nanoseconds with an offset."""

    def block(kind, body):
        return (
            struct.pack(f"{order}II", kind, len(body) + 12) + body + struct.pack(f"{order}I", len(body) + 12)
        )

    data = block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))
    data += block(1, struct.pack(f"{order}HHI", 1, 0, 0))
    data += block(1, struct.pack(f"{order}HHI HHB3x HHq 4x", 127, 0, 0, 9, 1, 9, 14, 8, EPOCH_S))
    for number, time in enumerate(times_us):
        ticks = int(time) * 1000 if number % 2 else EPOCH_S * 10**6 + int(time)
        data += block(6, struct.pack(f"{order}5I4x", number % 2, *divmod(ticks, 2**32), 3, 200))
    return data + block(5, bytes(12))


def wireshark(times):
    rows = (f'"{n}","{time}","192.0.2.1","UDP","142","Len=100, ok"\n' for n, time in enumerate(times, 1))
    return '"No.","Time","Source","Protocol","Length","Info"\n' + "".join(rows)


SECONDS = [f"{time / 1e6:.6f}" for time in TIMES_US]
EPOCHS = [f"{EPOCH_S + time // 10**6}.{time % 10**6:06}000" for time in TIMES_US]
GAPS = [f"{gap / 1e6:.6f}" for gap in np.diff(TIMES_US, prepend=0)]
SAME_PACKETS = {
    "pcap": pcap(TIMES_US),
    "big-endian nanosecond pcap of 802.15.4": pcap(TIMES_US, ">", nano=True, link_type=195),
    "gzipped pcap out of order": gzip.compress(pcap(TIMES_US[::-1])),
    "pcapng": pcapng(TIMES_US),
    "two sections of pcapng": pcapng(TIMES_US[:99], ">") + pcapng(TIMES_US[99:]),
    "time": "time\n" + "\n".join(SECONDS),
    "shuffled": "time\n" + "\n".join(np.random.default_rng(0).permutation(SECONDS)),
    "time with ones": "Time,arrivals\n" + "".join(f"{time},1\n" for time in SECONDS),
    "decimal commas": "Time (s);Length\n" + "".join(f"{time.replace('.', ',')};9\n" for time in SECONDS),
    "microseconds": "timestamp_us\n" + "\n".join(map(str, TIMES_US + 10**9)),
    "gaps": "frame.time_delta\n" + "\n".join(GAPS),
    "Wireshark, relative": wireshark(SECONDS),
    "Wireshark, epoch": wireshark(EPOCHS),
    "Wireshark, date": wireshark(f"{date:%Y-%m-%d %H:%M:%S,%f}" for date in DATES),
    "Wireshark, day of year": wireshark(f"{date:%Y/%j %H:%M:%S.%f}" for date in DATES),
    "Wireshark, past midnight": wireshark(f"{date:%H:%M:%S.%f}" for date in DATES),
    "tshark": "frame.time_delta\tframe.time_epoch\n"
    + "\n".join(map("\t".join, zip(GAPS, EPOCHS, strict=True))),
    "date and time apart": "Date,Time\n" + "".join(f"{date:%F,%T.%f}\n" for date in DATES),
    "tshark, no header": "\n".join(EPOCHS),
    "tshark, dates": "frame.time\tframe.len\n"
    + "".join(f"{date:%b %e, %Y %T.%f}000 CET\t9\n" for date in DATES),
    "pandas": pd.DataFrame({"time": TIMES_US / 1e6}).to_csv(),
    "pandas, dates as index": pd.DataFrame({"length": 9}, DATES).to_csv(),
    "pandas, a row a slot": pd.DataFrame({"arrivals": EXPECTED}).to_csv(),
    "R, a row a slot": '"","arrivals"\n' + "".join(f'"{n}",{count}\n' for n, count in enumerate(EXPECTED, 1)),
    "bins of a slot": "time,packets\n"
    + "".join(f"{n * SLOT_US / 1e6},{c}\n" for n, c in enumerate(EXPECTED)),
    "slots and times": "slot,time,count\n"
    + "".join(f"{n},{n * 0.00284},{c}\n" for n, c in enumerate(EXPECTED)),
}


@pytest.mark.parametrize("form", SAME_PACKETS)
def test_each_packet_is_offered_in_the_slot_of_its_time(tmp_path, form):
    assert counts_of(tmp_path, SAME_PACKETS[form]) == EXPECTED


@pytest.mark.parametrize(
    "keys",
    [
        {"sensing.enabled": True, "mac.turnaround_s": 0.001},
        {"engine.name": "model"},
        {"hardware.bench": "virtual-pluto"},
        {"pu.count": 3},
        {"channel.preset": "pluto", "run.seed": 4},
    ],
    ids=str,
)
def test_packets_are_binned_by_the_runs_own_slot(tmp_path, keys):
    slot_ns = round(slot_plan(load_scenario(None, keys)).slot_s * 1e9)
    assert slot_ns != 1000 * SLOT_US
    assert counts_of(tmp_path, pcap(TIMES_US), keys) == np.bincount(1000 * TIMES_US // slot_ns).tolist()


def test_five_processes_run_a_capture_and_their_export_is_a_trace(tmp_path):
    (tmp_path / "call.pcap").write_bytes(pcap(TIMES_US[:30]))
    summary = overheard_json("run", "--set", "pu.trace=call.pcap", "--out", "out", cwd=tmp_path)
    assert (summary["backend"], summary["pu_lost"]) == ("zmq", 0)
    assert (tmp_path / "out/report.html").exists()
    with (tmp_path / "export.csv").open("w") as file:
        Run(tmp_path / "out").export(file)
    again = run(None, {"pu.trace": tmp_path / "export.csv"}, backend="slot", out=tmp_path / "again")
    assert again.table().pu_arrivals.tolist() == np.bincount(TIMES_US[:30] // SLOT_US).tolist()


@pytest.mark.parametrize("capture", [pcap(TIMES_US), pcapng(TIMES_US)[:-24]], ids=["pcap", "pcapng"])
@pytest.mark.parametrize("cut", [3, 20])
def test_a_capture_that_was_cut_short_gives_its_whole_packets_and_says_so(tmp_path, capsys, capture, cut):
    assert counts_of(tmp_path, capture[:-cut]) == np.bincount(TIMES_US[:-1] // SLOT_US).tolist()
    assert "299 whole ones" in capsys.readouterr().err


@settings(max_examples=150)
@given(st.sampled_from([pcap(TIMES_US[:4]), pcapng(TIMES_US[:4])]), st.data())
def test_a_damaged_capture_is_read_or_refused(tmp_path_factory, capture, data):
    damaged = bytearray(capture[: data.draw(st.integers(8, len(capture)))])
    for place in data.draw(st.lists(st.integers(0, len(damaged) - 1), max_size=3)):
        damaged[place] = data.draw(st.integers(0, 255))
    with contextlib.suppress(InputError):
        assert sum(counts_of(tmp_path_factory.mktemp("damaged"), bytes(damaged), {"run.slots": 1})) <= 4


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("time,arrivals\n5,4\n5.1,0\n5.2,10\n5.3,1\n", {}),
        ("time,arrivals\n5,4\n5.2,10\n5.3,1\n", {}),
        ('"Interval start","All Packets"\n0,4\n0.1,0\n0.2,10\n0.3,1\n', {"pu.trace_bin_s": 0.1}),
        ("time_ms,count\n100,4\n200,0\n300,10\n400,1\n", {}),
        ("arrivals\n4\n0\n10\n1\n", {"pu.trace_bin_s": 0.1}),
    ],
)
def test_a_bins_packets_are_spread_over_it(tmp_path, content, keys):
    times_us = np.array([*range(0, 100_000, 25_000), *range(200_000, 300_001, 10_000)])
    assert counts_of(tmp_path, content, keys) == np.bincount(times_us // SLOT_US, minlength=141).tolist()


@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=30),
    st.floats(1e-4, 0.05),
    st.integers(0, 2**63 - 1),
    st.integers(1, 3),
)
@settings(max_examples=60)
def test_no_packet_is_lost_whatever_the_bins_the_start_and_the_pus(
    tmp_path_factory, counts, bin_s, seed, pus
):
    keys = {"pu.trace_bin_s": bin_s, "pu.trace_start": "seed", "run.seed": seed, "pu.count": pus}
    table = "arrivals\n" + "\n".join(map(str, counts))
    assert sum(counts_of(tmp_path_factory.mktemp("bins"), table, keys)) == sum(counts)


def test_a_late_start_is_no_silence_but_an_ordinary_gap_is_kept(tmp_path):
    assert np.flatnonzero(counts_of(tmp_path, "time\n120\n120.01\n120.03")).tolist() == [0, 3, 10]
    assert np.flatnonzero(counts_of(tmp_path, "time\n0.01\n0.02\n0.04")).tolist() == [3, 7, 14]


def test_a_loop_keeps_the_traces_pace(tmp_path):
    counts = counts_of(tmp_path, pcap([0, 30_000, 60_000]), {"pu.trace_loop": True, "run.slots": 5000})
    assert np.flatnonzero(counts).tolist() == (np.arange(0, 5000 * SLOT_US, 30_000) // SLOT_US).tolist()


@pytest.mark.parametrize(
    "keys", [{}, {"channel.preset": "pluto", "mac.data_s": 0.02}], ids=["ideal", "pluto"]
)
def test_the_seeds_of_a_sweep_start_apart_and_each_offers_every_packet(tmp_path, keys):
    (tmp_path / "t.pcap").write_bytes(pcap(TIMES_US * 20))
    keys = keys | {"pu.trace": tmp_path / "t.pcap"}
    [point] = make_plan(None, keys, {}, 8).points
    runs = [tuple(offered(point.with_seed(seed))) for seed in range(8)]
    assert (len(set(runs)), set(map(sum, runs))) == (8, {300})
    [point] = make_plan(None, keys | {"pu.trace_start": "beginning"}, {}, 8).points
    assert offered(point.with_seed(5)) == offered(load_scenario(None, keys | {"run.seed": 5}))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('arrivals\n1.0\n""\n1.0\n', "row 3"),
        ("arrivals\n1\n\n1\n", "row 3"),
        ("arrivals\n\n1\n1\n", "row 2"),
        (",arrivals\n0,1\n4,1\n", "row 3"),
        ("time,size\n0,1\n,1\n", "row 3"),
        ("time,load\n0,4\n1,0\n2,9\n", "'load' 'arrivals' if it counts packets"),
        ("slot,time,arrivals\n0,0,1\n1,0.01,0\n", "both slots and times"),
        ("time\n1799971199000\n1799971199030\n", "time_ms"),
        ("time\n0\n1799971199\n", "stray time stamp"),
        ("time\n01/02/2027 10:00:00\n", "cannot be sure"),
        (wireshark(GAPS), "gaps between packets"),
        ("0.000000\t60\n0.030000\t70\n", "header=y"),
        ("time,count\n" + "".join(f"{n / 10},{3 * n}\n" for n in range(20)), "running total"),
        ("arrivals,service_time\n1,0.2\n0,0.2\n", "does not rise"),
        ("time\n46391.41666667\n46391.41667824\n", "count of days"),
        ("arrivals\n70000\n", "65,535"),
        (pcap([]), "no packets"),
        (pcap([0])[:32] + b"\xff" * 20, "damaged"),
        (gzip.compress(b"time\n0\n", mtime=0), "neither pcap nor pcapng"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_or_broken_is_refused_with_the_cause(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        counts_of(tmp_path, content)


def test_poisson_counts_follow_their_distribution():
    counts = offered(load_scenario({"pu.traffic": "poisson", "pu.arrival_rate": 0.4, "run.slots": 50_000}))
    shares = [*stats.poisson.pmf(range(3), 0.4), stats.poisson.sf(2, 0.4)]
    assert stats.chisquare(np.bincount(np.minimum(counts, 3)), 50_000 * np.array(shares)).pvalue > 0.001


@pytest.mark.parametrize(
    ("keys", "period_slots"),
    [
        ({"pu.period_s": 0.03}, 0.03 / 0.002844),
        ({"pu.period_s": 0.002}, 0.002 / 0.002844),
        ({"pu.traffic": "periodic", "pu.arrival_rate": 0.4}, 2.5),
    ],
)
def test_a_periodic_source_never_drifts_by_a_packet(keys, period_slots):
    so_far = np.cumsum(offered(load_scenario(keys | {"run.slots": 20_000})))
    assert np.ptp(so_far - np.arange(20_000) / period_slots) < 1


@pytest.mark.parametrize("traffic", ["bernoulli", "bursty", "poisson", "periodic", "trace"])
def test_arrivals_go_on_alike_from_a_pickle(tmp_path, traffic):
    (tmp_path / "t.pcap").write_bytes(pcap(TIMES_US))
    keys = {"pu.trace": tmp_path / "t.pcap", "pu.trace_loop": True} if traffic == "trace" else {}
    source = arrivals(load_scenario({"pu.traffic": traffic} | keys), 0)
    assert sum(islice(source, 500))
    assert list(islice(pickle.loads(pickle.dumps(source)), 3000)) == list(islice(source, 3000))


def test_a_delay_cap_is_refused_exactly_where_a_slot_can_bring_several_packets(tmp_path):
    cap = {"guard.max_pu_delay_slots": 2}
    for keys in ({"pu.traffic": "poisson"}, {"pu.period_s": 0.002}):
        with pytest.raises(InputError, match=r"guard\.max_pu_delay_slots cannot be held"):
            load_scenario(cap | keys)
    assert max(offered(load_scenario(cap | {"pu.period_s": 0.003}))) == 1
    straddling = "time\n0\n0.0056\n0.0057\n0.02\n"
    assert max(counts_of(tmp_path, straddling, cap)) == 1
    for content, keys in (
        ("arrivals\n0\n2\n0\n", {}),
        ("time,arrivals\n0,0\n1,360\n", {}),
        (straddling, {"pu.trace_loop": True}),
    ):
        with pytest.raises(InputError, match=r"guard\.max_pu_delay_slots cannot be held"):
            counts_of(tmp_path, content, cap | keys)


@pytest.mark.parametrize(
    "fading",
    [{"channel.p_stay_good": 0.9}, {"changes": [{"slot": 9, "links.pu-tx.pu-rx.fading": "rayleigh"}]}],
)
def test_a_cap_on_other_traffic_than_bernoullis_needs_the_cqi_where_the_channel_fades(fading):
    keys = fading | {"guard.max_pu_delay_slots": 3}
    assert load_scenario(keys).pu.is_bernoulli
    assert not load_scenario(keys, {"pu.traffic": "bursty", "mac.feedback": "hybrid"}).pu.is_bernoulli
    with pytest.raises(InputError, match="hybrid"):
        load_scenario(keys, {"pu.traffic": "bursty"})
