"""Loads what the processes of a run share, and fills numba's cache, before they are forked."""

import gc
import importlib
import sys
import threading

_QUIET_S = 3.0
# numba imports this, a tenth of a run's start, only to learn whether it could. No kernel of ours calls BLAS.
_BLAS = "scipy.linalg.cython_blas"


def load_nodes(announce: bool) -> None:
    """All of it lasts as long as the process, and collecting among it would take a third of the time."""
    gc.disable()
    sys.modules.setdefault(_BLAS, None)  # type: ignore[arg-type]
    try:
        compile_all(announce)
        for module in ("overheard.running.emulator", "overheard.running.node", "setproctitle"):
            importlib.import_module(module)
    finally:
        if sys.modules[_BLAS] is None:
            del sys.modules[_BLAS]
        gc.freeze()
        gc.enable()


def compile_all(announce: bool) -> None:
    from radio.modem import warmup as modem
    from sim_backend.iq import warmup as channel

    message = "compiling the signal kernels; later runs skip this"
    notice = threading.Timer(_QUIET_S, lambda: announce and print(message, file=sys.stderr))
    notice.start()
    try:
        modem.compile_kernels()
        channel.compile_kernels()
    finally:
        notice.cancel()
        notice.join()


if __name__ == "__main__":
    compile_all(announce=True)
