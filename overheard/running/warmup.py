"""Loads what the processes of a run share, and fills numba's cache, before they are forked."""

import gc
import importlib
import sys
import threading

import numpy as np

_QUIET_S = 3.0
# numba imports this, a tenth of a run's start, only to learn whether it could. No kernel of ours calls BLAS.
_BLAS = "scipy.linalg.cython_blas"


def load_nodes(announce: bool) -> None:
    message = "compiling the signal kernels; later runs skip this"
    notice = threading.Timer(_QUIET_S, lambda: announce and print(message, file=sys.stderr))
    notice.start()
    np.empty(30 << 20, np.uint8)  # as in radio.tuner: malloc then keeps the freed blocks of samples
    gc.disable()  # all of it lasts as long as the process
    sys.modules.setdefault(_BLAS, None)  # type: ignore[arg-type]
    try:
        for kernels in ("radio.modem.warmup", "sim_backend.iq.warmup"):
            importlib.import_module(kernels).compile_kernels()
        for module in ("overheard.running.emulator", "overheard.running.node"):
            importlib.import_module(module)
    finally:
        if sys.modules[_BLAS] is None:
            del sys.modules[_BLAS]
        gc.freeze()
        gc.enable()
        notice.cancel()
        notice.join()


if __name__ == "__main__":
    load_nodes(announce=True)
