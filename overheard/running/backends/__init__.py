"""The back ends, each of which plans a scenario, opens it and plays it."""
