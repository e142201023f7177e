"""What a survey shows to be wrong with a bench, and the likely cause."""

from collections.abc import Iterator, Mapping

from overheard.bench.rig import Rig
from overheard.bench.survey import Survey

MIN_FRAMES = 3
# The modem is built for 120 kHz. Its search for a burst reaches this far, and no further.
MAX_OFFSET_HZ = 160_000.0

# The pairs whose marks or beacon a run cannot do without.
_NEEDED_LINKS = (("pu-tx", "pu-rx"), ("su-tx", "su-rx"), ("su-rx", "su-tx"))
_CHECK_LEVELS = "check the cables, or raise max_power_db or rx_gain_db"
_TRIM = "trim their crystals, give them one reference clock, or use a lower band"

# What was measured of each source at each sink that heard it.
Links = Mapping[str, Mapping[str, Mapping[str, float]]]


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


def problems(rig: Rig, surveys: Mapping[str, Survey], links: Links) -> Iterator[str]:
    needed = [(rig.radio_of(source), rig.radio_of(sink)) for source, sink in _NEEDED_LINKS]
    needed += [(rig.radio_of("pu-rx"), sink) for sink in surveys]
    for source, sink in dict.fromkeys(needed):
        is_heard, offset_hz = sink in links[source], carrier_offsets_hz(links, sink).get(source)
        if offset_hz is None:
            ppm = 1e6 * MAX_OFFSET_HZ / rig.bench.frequency_hz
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
        elif not is_heard and (source != sink or len(rig.roles[sink]) > 1):
            yield f"{sink} does not hear {source}; {_CHECK_LEVELS}"
    for name, survey in surveys.items():
        if survey.clipped_frames >= MIN_FRAMES:
            yield f"the receiver of {name} clips; lower rx_gain_db or max_power_db"
