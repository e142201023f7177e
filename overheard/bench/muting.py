"""Silences radios that a killed process left on."""

from hw_configs.radios import mute_all
from hw_configs.safety import check_devices
from overheard.wiring.radios.rig import bench_path, blaming_the_bench, read_bench


def mute_bench(name: str | None) -> dict[str, str]:
    """A bench that is not safe to run can still be muted."""
    path = bench_path(name)
    with blaming_the_bench(path):
        bench = read_bench(path)
        if bench.virtual is not None:
            return {}
        check_devices(bench)
    return mute_all(bench, bench.radios)
