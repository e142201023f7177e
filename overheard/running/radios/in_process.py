"""Every radio of a rig in threads of this process, which start far sooner than processes do."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from mac.tuning import Tuner
from overheard.running.radios.radio_node import RadioNode
from overheard.scenario.model import Scenario
from overheard.wiring.radios.rig import Rig
from overheard.wiring.radios.virtual import Served
from radio.streaming.threads import in_threads


@contextmanager
def all_playing(
    scenario: Scenario,
    rig: Rig,
    served: Served,
    note: Callable[[str, bytes], None],
    stop: threading.Event,
    tuner: Tuner | None = None,
) -> Iterator[dict[str, Future[dict[str, Any]]]]:
    """Gives each radio's future figures. However the block ends, the radios are then muted."""
    nodes = [RadioNode(scenario, rig, name, lambda _message: None, tuner) for name in rig.roles]
    jobs = {node.name: partial(node.run, served.address(node.name), note, stop) for node in nodes}
    with in_threads(jobs, stop, served.release) as futures:
        yield futures
