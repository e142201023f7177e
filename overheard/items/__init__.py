"""Items under a scenario's keys, and what a probe of one measures on each back end."""
