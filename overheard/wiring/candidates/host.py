"""Serves an engine's class over the protocol. Its arguments are FILE.py:Class and the options as JSON."""

import json
import os
import sys
import traceback
from typing import Any

import numpy as np

from learning.engines.engine import Measurement, Setting, Task
from overheard.errors import InputError
from overheard.wiring.candidates.protocol import GREETING
from overheard.wiring.engines import engine_maker
from overheard.wiring.plugins import describe


def main(name: str, options: dict[str, Any]) -> None:
    # The engine's own prints and reads, from C too, must not touch the protocol's pipes.
    messages, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        kind = engine_maker(name, options)
    except InputError as error:
        print(json.dumps({"error": str(error)}), file=replies)
        return
    print(json.dumps(GREETING), file=replies)
    for message in map(json.loads, messages):
        try:
            if message["type"] == "task":
                engine = kind(Task.from_json(message["task"]), np.random.default_rng(message["seed"]))
            else:
                engine.tell(Setting(**message["setting"]), Measurement(**message["measurement"]))
            probe = engine.propose() if message["probes_left"] else None
            reply = json.dumps(
                {"answer": engine.answer()} if probe is None else {"probe": probe}, default=_plain
            )
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            reply = json.dumps({"error": describe(error)})
        print(reply, file=replies)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
