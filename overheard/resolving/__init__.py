"""From a file and overrides to a scenario in which every key is possible and has an effect."""
