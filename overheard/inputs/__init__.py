"""The files that results rest on: how runs, sweeps and exams find, note and compare them."""
