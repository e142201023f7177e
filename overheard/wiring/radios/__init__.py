"""From a scenario and a bench file to radios that may transmit."""
