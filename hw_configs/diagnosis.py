"""What surveys show of a bench's links, what is wrong with them, and the likely cause."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from hw_configs.bench import Bench
from radio.streaming.survey import Survey
from radio.units import MAX_POWER_DBM, NOISE_DBM, SAMPLES_PER_SYMBOL, db_to_power, power_to_db

MIN_FRAMES = 3
# The modem is built for 120 kHz. Its search for a burst reaches this far, and no further.
MAX_OFFSET_HZ = 160_000.0

# The pairs whose sync markers or beacon a run cannot do without.
_NEEDED_LINKS = (("pu-tx", "pu-rx"), ("su-tx", "su-rx"), ("su-rx", "su-tx"))
_CHECK_LEVELS = "check the cables, or raise max_power_db or rx_gain_db"
_TRIM = "trim their crystals, give them one reference clock, or use a lower band"

# What was measured of each source at each sink that heard it.
Links = Mapping[str, Mapping[str, Mapping[str, float]]]


def measured_link(survey: Survey, source: str, noise_power: float) -> dict[str, float] | None:
    """None if `source` was not heard. Its path loss is the one at which a scenario would give its Es/N0."""
    if len(frames := survey.frames[source]) < MIN_FRAMES:
        return None
    level_dbfs = statistics.median(frame.level_dbfs for frame in frames)
    esn0_db = power_to_db(SAMPLES_PER_SYMBOL * max(db_to_power(level_dbfs) / noise_power - 1, 0.1))
    return {
        "level_dbfs": round(level_dbfs, 2),
        "esn0_db": round(esn0_db, 2),
        "path_loss_db": round(MAX_POWER_DBM - NOISE_DBM - esn0_db, 2),
        "cfo_hz": round(statistics.median(frame.cfo_hz or 0.0 for frame in frames)),
    }


def carrier_offsets_hz(links: Links, reference: str) -> dict[str, float]:
    """From `reference`'s carrier, for each radio that a chain of heard links joins to it."""
    offsets_hz, reached = {reference: 0.0}, [reference]
    for known in reached:
        for other in links:
            if other not in offsets_hz and (known in links[other] or other in links[known]):
                heard = links[other].get(known)
                step_hz = heard["cfo_hz"] if heard else -links[known][other]["cfo_hz"]
                offsets_hz[other] = offsets_hz[known] + step_hz
                reached.append(other)
    return offsets_hz


def problems(
    bench: Bench, roles: Mapping[str, Sequence[str]], surveys: Mapping[str, Survey], links: Links
) -> Iterator[str]:
    """`roles` has the nodes on each radio."""
    radio_of = {node: radio for radio, nodes in roles.items() for node in nodes}
    needed = [(radio_of[source], radio_of[sink]) for source, sink in _NEEDED_LINKS]
    needed += [(radio_of["pu-rx"], sink) for sink in surveys]
    for source, sink in dict.fromkeys(needed):
        is_heard, offset_hz = sink in links[source], carrier_offsets_hz(links, sink).get(source)
        if offset_hz is None:
            ppm = 1e6 * MAX_OFFSET_HZ / bench.frequency_hz
            yield (
                f"{sink} does not hear {source}; {_CHECK_LEVELS}. The cause may also be a carrier offset "
                f"above {MAX_OFFSET_HZ / 1e3:g} kHz, as from crystals {ppm:.0f} ppm apart: then {_TRIM}"
            )
        elif abs(offset_hz) > MAX_OFFSET_HZ:
            yield (
                f"{sink} {'barely hears' if is_heard else 'does not hear'} {source}, as the carrier offset "
                f"between them is {abs(offset_hz) / 1e3:.0f} kHz and the modem's limit is "
                f"{MAX_OFFSET_HZ / 1e3:g}; {_TRIM}"
            )
        elif not is_heard and (source != sink or len(roles[sink]) > 1):
            yield f"{sink} does not hear {source}; {_CHECK_LEVELS}"
    for name, survey in surveys.items():
        if survey.clipped_frames >= MIN_FRAMES:
            yield f"the receiver of {name} clips; lower rx_gain_db or max_power_db"
