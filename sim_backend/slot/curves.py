"""The chance that each kind of burst is heard, where the modem's tables settle it. Elsewhere it is None."""

from mac.sensing import LeadInSensor
from mac.slot_plan import GOOD_CQI_ESN0_DB, LEAD_IN_ESN0_DB, Setting
from radio.error_tables import HEADER_ESN0_DB, frame_error_rate
from radio.units import db_to_power, power_to_db
from sim_backend.slot.budget import Conditions, Overlap
from sim_backend.slot.margins import clear_sinr, lost_sinr

# The chirp meter errs by about 1 dB near its thresholds.
_CHIRP_DOUBT = db_to_power(6.0)
_LEAD_IN_ESN0, _GOOD_CQI_ESN0 = db_to_power(LEAD_IN_ESN0_DB), db_to_power(GOOD_CQI_ESN0_DB)
# The modem's cut pulse and its timing error keep its reading of a frame under about 46 dB.
_MODEM_DISTORTION = db_to_power(-46.0)
_DROWNED_HEADER = db_to_power(HEADER_ESN0_DB - 3.0)
_NOISE_ALONE = Overlap(0.0, 0.0, 1.0, 1.0)


def frame_decoded(setting: Setting, met: Conditions, ideal_radios: bool) -> float | None:
    if not met.is_rated:
        return None
    _, order, frame_bytes = setting
    interference = met.interference
    if ideal_radios and met.outweighs(interference):
        return 1.0 - frame_error_rate(
            order, frame_bytes, power_to_db(met.signal / (met.noise + interference))
        )
    if met.signal >= (met.noise + interference) * clear_sinr(order, frame_bytes, met.tones > 0):
        return 1.0
    for least, _, training_share, payload_share, _ in (_NOISE_ALONE, *met.overlaps):
        if met.most_signal < (met.noise + least) * lost_sinr(
            order, frame_bytes, training_share, payload_share
        ):
            return 0.0
    return None


def data_decoded(setting: Setting, met: Conditions, ideal_radios: bool) -> float | None:
    """As `frame_decoded`, but also None where `frame_snrs_db` would not be what the modem reads."""
    if not (ideal_radios and met.outweighs(met.echoes + met.tones)):
        return None
    chance = frame_decoded(setting, met, ideal_radios)
    if chance != 0 or met.outweighs(met.interference) or all(each.spares_training for each in met.overlaps):
        return chance
    on_training = max(each.least * (each.training_share == 1) for each in met.overlaps)
    return 0.0 if met.most_signal < (met.noise + on_training) * _DROWNED_HEADER else None


def frame_snrs_db(met: Conditions) -> tuple[float, float | None]:
    """What the modem reads if the frame arrives, and if it is lost. The second is None with no header.

    A lost frame is measured on its preamble and header.
    """
    noise = met.noise + met.tones + _MODEM_DISTORTION * met.signal
    throughout = at_header = noise
    for overlap in met.overlaps:
        throughout += overlap.most * overlap.payload_share
        at_header += overlap.most * overlap.training_share
    header_db = power_to_db(met.signal / at_header)
    return power_to_db(met.signal / throughout), header_db if header_db > HEADER_ESN0_DB else None


def lead_in_heard(met: Conditions) -> float | None:
    return _chirp_reaches(_LEAD_IN_ESN0, met)


def pilot_good(met: Conditions) -> float | None:
    return _chirp_reaches(_GOOD_CQI_ESN0, met)


def sensed_busy(sensor: LeadInSensor, met: Conditions) -> float | None:
    # Summed over a window, far less than is negligible to a frame moves the false alarms.
    return sensor.p_busy(met.signal, met.noise) if met.is_rated and not met.interference else None


def _chirp_reaches(esn0: float, met: Conditions) -> float | None:
    if not met.is_rated:
        return None
    if met.signal >= (met.noise + met.interference) * esn0 * _CHIRP_DOUBT:
        return 1.0
    # Two tones can beat as a chirp does.
    return 0.0 if met.most_signal * _CHIRP_DOUBT < met.noise * esn0 and met.outweighs(met.tones) else None
