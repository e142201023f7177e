"""Keeps the SU from harming a PU, by what the SU itself hears."""
