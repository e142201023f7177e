"""The chance that each kind of burst is heard, as the IQ path would hear it."""

from mac.sensing import LeadInSensor
from mac.slot_plan import GOOD_CQI_ESN0_DB, LEAD_IN_ESN0_DB, Setting
from radio.error_tables import frame_error_rate
from radio.units import power_to_db


def frame_decoded(setting: Setting, signal: float, noise: float) -> float:
    return 1.0 - frame_error_rate(setting.modulation_order, setting.frame_bytes, power_to_db(signal / noise))


def lead_in_heard(_setting: Setting, signal: float, noise: float) -> float:
    return float(power_to_db(signal / noise) >= LEAD_IN_ESN0_DB)


def pilot_good(_setting: Setting, signal: float, noise: float) -> float:
    return float(power_to_db(signal / noise) >= GOOD_CQI_ESN0_DB)


def sensed_busy(sensor: LeadInSensor, _setting: Setting, signal: float, noise: float) -> float:
    return sensor.p_busy(signal, noise)
