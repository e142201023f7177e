"""Ready-made sets of impairments."""

from typing import Any

from radio.seeding import stream
from sim_backend.network import Echo, Node

_CRYSTAL_PPM = 25.0
_CARRIER_HZ = 2.4e9
_DC_DBFS = -50.0
_CONVERTER_BITS = 12

PLUTO_LINK: dict[str, Any] = {
    "delay_samples": 2.4,
    "echoes": (Echo(delay_samples=2.0, amplitude=0.1, phase_deg=60.0),),
}


def pluto_node(seed: int, name: str) -> Node:
    """An ADALM-Pluto at 2.4 GHz. One crystal drives both its sample clock and its carrier.

    The phase noise is from Analog Devices' "ADALM-PLUTO Receiver Sensitivity". The IQ errors (0.2% and 0.2
    degrees) are those quoted as typical of the AD9361, the AD9363's sibling. The DC level is ours.
    """
    error_ppm = stream(seed, f"crystal {name}").uniform(-_CRYSTAL_PPM, _CRYSTAL_PPM)
    return _pluto(error_ppm)


def is_like_a_pluto(node: Node) -> bool:
    """Whether none of its flaws is worse than a Pluto's can be."""
    worst = _pluto(_CRYSTAL_PPM)
    sizes = ("carrier_offset_hz", "clock_offset_ppm", "phase_noise_deg", "iq_gain_db", "iq_phase_deg")
    return (
        all(abs(getattr(node, name)) <= getattr(worst, name) for name in sizes)
        and (node.dc_offset_dbfs is None or node.dc_offset_dbfs <= _DC_DBFS)
        and (node.converter_bits is None or node.converter_bits >= _CONVERTER_BITS)
    )


def _pluto(error_ppm: float) -> Node:
    return Node(
        carrier_offset_hz=error_ppm * 1e-6 * _CARRIER_HZ,
        clock_offset_ppm=error_ppm,
        phase_noise_deg=0.3,
        iq_gain_db=0.017,
        iq_phase_deg=0.2,
        dc_offset_dbfs=_DC_DBFS,
        converter_bits=_CONVERTER_BITS,
    )
