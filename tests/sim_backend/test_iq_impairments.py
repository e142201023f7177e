"""Each impairment against its theory."""

from fractions import Fraction

import numpy as np
import pytest
from emulation import NOISE_POWER, UNIT_LOSS_DB, heard, one_link, random_samples
from scipy import signal, special, stats

from radio.units import SAMPLE_RATE_HZ, db_to_power, received_dbfs
from sim_backend.iq.channel import IqChannel
from sim_backend.iq.fading import LinkFading
from sim_backend.iq.interference import Interference
from sim_backend.network import Echo, Interferer, Link, Node
from sim_backend.presets import PLUTO_LINK, pluto_node

EDGE = 1200  # more than any delay


def unit_link(**fields):
    return Link(path_loss_db=UNIT_LOSS_DB, **fields)


def tone(cycles_per_sample, positions):
    return np.exp(2j * np.pi * cycles_per_sample * positions)


def worst_error_db(arrived, expected):
    return 20 * np.log10(abs(arrived - expected)[EDGE:-EDGE].max())


@pytest.mark.parametrize("delay", [0.001, 0.5, 3.37, 7.0, 999.999])
@pytest.mark.parametrize("frequency", [0.01, -0.2, 0.34])
def test_a_delay_turns_a_tone_by_its_frequency(delay, frequency):
    index = np.arange(4000)
    arrived = heard(one_link(unit_link(delay_samples=delay)), tone(frequency, index))
    assert worst_error_db(arrived, tone(frequency, index - delay)) < -65


def test_echoes_at_whole_samples_are_a_convolution():
    echoes = (Echo(delay_samples=2, amplitude=0.3, phase_deg=90), Echo(delay_samples=40, amplitude=2))
    taps = np.zeros(46, complex)
    taps[[5, 7, 45]] = 1, 0.3j, 2
    sent = random_samples(500, 1)
    arrived = heard(one_link(unit_link(delay_samples=5, echoes=echoes)), sent, count=545)
    assert arrived == pytest.approx(np.convolve(sent, taps), abs=1e-5)


def test_a_lone_sample_rings_as_a_sinc_with_nothing_cut_off():
    network = one_link(unit_link(delay_samples=100.25))
    arrived = heard(network, np.ones(1), count=200).real
    assert np.flatnonzero(arrived).tolist() == list(range(93, 109))
    assert arrived[100:102] == pytest.approx(np.sinc([-0.25, 0.75]), abs=0.015)


@pytest.mark.parametrize("start", [0, 10**12])
@pytest.mark.parametrize(("source_ppm", "sink_ppm"), [(25, -25), (-200, 200), (3, 0)])
def test_clock_and_carrier_offsets_are_exact_at_any_index(start, source_ppm, sink_ppm):
    source = Node(clock_offset_ppm=source_ppm, carrier_offset_hz=60_000.5)
    sink = Node(clock_offset_ppm=sink_ppm, carrier_offset_hz=-59_000)
    network = one_link(unit_link(delay_samples=1.5), source, sink)
    ratio = Fraction(10**6 + source_ppm, 10**6 + sink_ppm)
    shift = Fraction(119_000.5) / SAMPLE_RATE_HZ / Fraction(10**6 + sink_ppm, 10**6)
    sent_from, index = int(start * ratio), np.arange(70_000)
    arrived = heard(network, tone(0.3, index), start=start, sent_from=sent_from)
    positions = float(start * ratio - sent_from) + index * float(ratio) - 1.5
    expected = tone(0.3, positions) * tone(1, float(start * shift % 1) + index * float(shift))
    assert worst_error_db(arrived, expected) < -60


def test_a_carrier_offset_alone_is_exact_at_any_index():
    network, start = one_link(unit_link(delay_samples=2), Node(carrier_offset_hz=120_000)), 10**12 + 3
    arrived = heard(network, np.ones(4000), start=start, sent_from=start + 100)
    assert worst_error_db(arrived, tone(0.06, 3 + np.arange(4000))) < -100


@pytest.mark.parametrize("end", ["source", "sink"])
@pytest.mark.parametrize("bandwidth_hz", [2_000, 100_000])
def test_phase_noise_has_its_rms_and_a_one_pole_spectrum(end, bandwidth_hz):
    count, node = 1 << 20, Node(phase_noise_deg=5, phase_noise_bandwidth_hz=bandwidth_hz)
    arrived = heard(one_link(**{end: node}), np.ones(count), start=10**12, sent_from=10**12)
    assert np.allclose(abs(arrived), 1, atol=1e-5)
    phase_deg = np.angle(arrived, deg=True).astype(float)
    time_constant = SAMPLE_RATE_HZ / (2 * np.pi * bandwidth_hz)
    error = 4 * (2 * time_constant / count) ** 0.5
    assert phase_deg.var() == pytest.approx(25, rel=error)
    for lag in (round(time_constant), round(2 * time_constant)):
        correlation = np.mean(phase_deg[lag:] * phase_deg[:-lag]) / 25
        # Lines between knots smooth the peak at lag 0, which lifts the rest by up to 8%.
        lift = 1.08 if bandwidth_hz < 40_000 else 1
        assert (
            np.exp(-lag / time_constant) - error < correlation < lift * np.exp(-lag / time_constant) + error
        )
    assert stats.kstest(phase_deg[:: round(8 * time_constant)] / 5, "norm").pvalue > 1e-3


@pytest.mark.parametrize(("gain_db", "phase_deg"), [(1, 0), (0, 5), (-0.5, -3), (0.017, 0.2)])
def test_iq_imbalance_leaves_the_textbook_image(gain_db, phase_deg):
    sink = Node(iq_gain_db=gain_db, iq_phase_deg=phase_deg)
    spectrum = abs(np.fft.fft(heard(one_link(sink=sink), tone(1 / 8, np.arange(1024))))) ** 2
    gain, cosine = 10 ** (gain_db / 20), np.cos(np.radians(phase_deg))
    image = (1 - 2 * gain * cosine + gain**2) / (1 + 2 * gain * cosine + gain**2)
    assert spectrum[-128] / spectrum[128] == pytest.approx(image, rel=1e-2)


def test_dc_has_its_level():
    count = 1 << 16
    samples = IqChannel(one_link(sink=Node(dc_offset_dbfs=-40))).render("b", 0, count)
    assert abs(samples.mean()) == pytest.approx(0.01, abs=4 * (NOISE_POWER / count) ** 0.5)


@pytest.mark.parametrize("bits", [4, 12])
def test_the_converter_rounds_with_a_twelfth_of_a_step_squared_and_clips(bits):
    sent, step, outputs = random_samples(1 << 16, 1) / 2, 2.0 ** (1 - bits), []
    for sink in (Node(), Node(converter_bits=bits)):
        channel = IqChannel(one_link(sink=sink))
        channel.send("a", 0, sent)
        outputs.append(channel.render("b", 0, len(sent)).view(np.float32))
    exact, coarse = outputs
    assert np.all(coarse % step == 0)
    assert (coarse.min(), coarse.max()) == (-1, 1 - step)
    assert np.all(coarse[exact > 1] == 1 - step)
    errors = (coarse - exact)[abs(exact) < 1 - step]
    assert np.mean(errors**2) == pytest.approx(step**2 / 12, rel=4 * (0.8 / len(errors)) ** 0.5)


@pytest.mark.parametrize(("fading", "k_factor"), [("rayleigh", 0), ("rician", 10**0.6)])
def test_the_fading_envelope_follows_its_distribution(fading, k_factor):
    process = LinkFading(unit_link(fading=fading, k_factor_db=6, doppler_hz=50), 1, "a", "b")
    indices = np.random.default_rng(1).integers(10**12, size=8000)
    envelope = np.ravel([process.amplitudes_at(int(index)) for index in indices])
    rice = stats.rice((2 * k_factor) ** 0.5, scale=(2 * k_factor + 2) ** -0.5)
    assert stats.kstest(envelope, rice.cdf).pvalue > 1e-3
    assert np.mean(envelope**2) == pytest.approx(1, abs=4 / len(indices) ** 0.5)


def test_without_doppler_each_seed_gives_one_rayleigh_draw():
    link = unit_link(fading="rayleigh", doppler_hz=0)
    processes = [LinkFading(link, seed, "a", "b") for seed in range(300)]
    assert processes[0].amplitudes_at(0) == processes[0].amplitudes_at(10**11)
    assert stats.kstest([process.amplitudes_at(0)[0] ** 2 for process in processes], "expon").pvalue > 1e-3


@pytest.mark.parametrize("doppler_hz", [2_000, 10_000])
def test_fading_has_clarkes_autocorrelation_and_crossing_rate(doppler_hz):
    count = 1 << 21
    gains = heard(one_link(unit_link(fading="rayleigh", doppler_hz=doppler_hz)), np.ones(count))
    cycles = doppler_hz * count / SAMPLE_RATE_HZ
    for argument in (0.5, 1.5, 2.4, 3.8, 7.0):
        lag = round(argument * SAMPLE_RATE_HZ / (2 * np.pi * doppler_hz))
        correlation = np.mean(gains[lag:] * gains[:-lag].conj()) / np.mean(abs(gains) ** 2)
        theory = special.j0(2 * np.pi * doppler_hz * lag / SAMPLE_RATE_HZ)
        assert abs(correlation - theory) < 3 / cycles**0.5
    below = abs(gains) < 0.5
    crossings = (2 * np.pi) ** 0.5 * 0.5 * np.exp(-0.25) * cycles
    assert np.sum(below[:-1] & ~below[1:]) == pytest.approx(crossings, abs=4 * crossings**0.5)


def test_amplitudes_at_is_what_the_samples_get_and_paths_fade_apart():
    link = unit_link(
        fading="rician", k_factor_db=3, doppler_hz=900, echoes=(Echo(delay_samples=3, amplitude=0.5),)
    )
    spacing, pulses = 1000, 1000
    sent = np.zeros(spacing * pulses)
    sent[::spacing] = 1
    arrived = heard(one_link(link), sent)
    direct, echo = arrived[::spacing], arrived[3::spacing]
    process = LinkFading(link, 1, "a", "b")
    amplitudes = np.transpose([process.amplitudes_at(pulse * spacing) for pulse in range(pulses)])
    assert np.abs([direct, echo]) == pytest.approx(amplitudes, abs=0.01)  # the echo is read 3 later
    assert np.mean(abs(echo) ** 2) == pytest.approx(0.25, rel=0.2)
    assert abs(np.mean(direct * echo.conj())) < 4 * 0.5 / pulses**0.5
    assert LinkFading(Link(echoes=link.echoes), 1, "a", "b").amplitudes_at(5) == pytest.approx([1, 0.5])


def interference(interferer, count, start=0, sink=None):
    with_it = IqChannel(one_link(sink=sink, interferers=(interferer,))).render("b", start, count)
    return with_it - IqChannel(one_link(sink=sink)).render("b", start, count)


def test_a_tone_has_its_level_and_is_moved_by_the_receivers_offset():
    interferer = Interferer(kind="tone", received_dbm=-70, offset_hz=-200_000)
    samples = interference(interferer, 2000, 10**12, Node(carrier_offset_hz=30_000))
    assert abs(samples[0]) ** 2 == pytest.approx(db_to_power(received_dbfs(-70)), rel=1e-4)
    assert samples / samples[0] == pytest.approx(tone(-230_000 / SAMPLE_RATE_HZ, np.arange(2000)), abs=1e-4)
    assert list(Interference(interferer, 1, 0).on_spans(77, 177)) == [(77, 177)]


@pytest.mark.parametrize("duty", [0.05, 0.7])
def test_bursts_have_their_duty_level_and_exponential_lengths(duty):
    interferer = Interferer(kind="bursty", received_dbm=-70, duty=duty, mean_burst_s=1e-4)
    count, start = 1 << 21, 10**12
    samples = interference(interferer, count, start)
    on = samples != 0
    edges = np.flatnonzero(np.diff(on))[int(on[0]) :]
    bursts, gaps = np.diff(edges)[::2], np.diff(edges)[1::2]
    error = 4 / len(bursts) ** 0.5
    assert on.mean() == pytest.approx(duty, rel=error * 2**0.5 * (1 - duty))
    assert stats.kstest(bursts / 200, "expon").pvalue > 1e-3
    assert stats.kstest(gaps / (200 * (1 - duty) / duty), "expon").pvalue > 1e-3
    power = np.mean(abs(samples[on]) ** 2)
    assert power == pytest.approx(db_to_power(received_dbfs(-70)), rel=4 / on.sum() ** 0.5)
    _, spectrum = signal.welch(samples[on], nperseg=16, return_onesided=False, detrend=False)
    assert spectrum / power == pytest.approx(1, abs=5 * (16 / on.sum()) ** 0.5)
    times = Interference(interferer, 1, 0)
    for first, length in [(0, count), (12_345, 4000), (999_999, 1)]:
        spans = times.on_spans(start + first, start + first + length)
        assert sum(fall - rise for rise, fall in spans) == on[first : first + length].sum()


def test_a_fast_clock_meets_the_same_bursts_at_later_indices():
    interferer = Interferer(kind="bursty", received_dbm=-70, duty=0.5, mean_burst_s=1e-4)
    true = interference(interferer, 5000, 10**9) != 0
    fast = interference(interferer, 5000, 10**9 + 10**5, Node(clock_offset_ppm=100)) != 0
    assert 0.2 < true.mean() < 0.8
    assert np.array_equal(true, fast)


def test_a_plutos_crystal_sets_both_offsets():
    nodes = [pluto_node(seed, name) for seed in range(100) for name in ("a", "b")]
    assert stats.kstest([node.clock_offset_ppm for node in nodes], stats.uniform(-25, 50).cdf).pvalue > 1e-3
    assert all(node.carrier_offset_hz == pytest.approx(2400 * node.clock_offset_ppm) for node in nodes)
    assert nodes[0] == pluto_node(0, "a") != nodes[1]
    assert Link(**PLUTO_LINK).delay_samples % 1
