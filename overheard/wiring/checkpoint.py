"""What an SU's agents have learned, as arrays of numbers in an .npz file. Loading one runs no code."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from learning.access.agent import Agent
from overheard.errors import InputError

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 1 << 30
FOLDER = "checkpoints"


def checkpoint_file(su_name: str) -> str:
    """Its place in a run directory."""
    return f"{FOLDER}/{su_name}.npz"


def checkpoint_bytes(agents: Sequence[Agent]) -> bytes:
    """Empty if the agents keep nothing."""
    arrays = {f"{pu}/{key}": array for pu, agent in enumerate(agents) for key, array in agent.state().items()}
    if not arrays:
        return b""
    heading: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "agent": type(agents[0]).__name__,
        "pu_count": len(agents),
    }
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **(heading | arrays))
    return file.getvalue()


def restore_checkpoint(path: Path, su_name: str, agents: Sequence[Agent]) -> None:
    """`path` is a checkpoint or a run directory. What was learned of one PU may start several."""
    if path.is_dir():
        own = path / checkpoint_file(su_name)
        path = own if own.exists() else path / checkpoint_file("su-tx")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        if arrays["format_version"] > FORMAT_VERSION:
            raise ValueError(f"it has format {arrays['format_version']}, from a newer Overheard")
        for pu, agent in enumerate(agents):
            if arrays["agent"] != type(agent).__name__:
                raise ValueError(f"it is of agent {arrays['agent']}, not {type(agent).__name__}")
            prefix = f"{pu % int(arrays['pu_count'])}/"
            agent.restore({key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)})
    except OSError as error:
        raise InputError(f"agent.checkpoint: cannot read {path}: {error.strerror or error}") from None
    except KeyError as error:
        raise InputError(f"agent.checkpoint: cannot use {path}: it lacks {error}") from None
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"agent.checkpoint: cannot use {path}: {error}") from None
