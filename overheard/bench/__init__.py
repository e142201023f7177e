"""The commands that look after a bench: doctor, calibrate and off."""
