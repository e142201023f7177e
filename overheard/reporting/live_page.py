"""A page that follows a run. It is served on loopback and reads only the run directory."""

import contextlib
import threading
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from matplotlib.figure import Figure

from overheard.errors import InputError
from overheard.inputs.names import label
from overheard.pages.page import Section, Table, figure_style, render_page
from overheard.record.block import Block
from overheard.record.reader import Run
from overheard.reporting import run_curves, run_report

LOOPBACK = "127.0.0.1"
_TITLE = "Overheard, live"
_RECENT_SLOTS = 1000
_IDLE_CONNECTION_S = 1.0


class LivePage(HTTPServer):
    """One request and one drawing at a time, however many tabs are open.

    A run may leave it little CPU, so a request gets fresh numbers at once, with the figures last drawn.
    """

    def __init__(self, run: Run, port: int = 0) -> None:
        self.run = run
        self._figures: list[Section] = []
        self._drawing = threading.Thread()
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}/"

    def server_bind(self) -> None:
        """Without the name look-up that `HTTPServer` adds."""
        super(HTTPServer, self).server_bind()

    def page(self) -> str:
        run, manifest = self.run, self.run.manifest
        going = manifest["status"] == "unfinished"
        state = "running" if going else manifest.get("error", manifest["status"])
        lead = f"{run.path.resolve().name}: slot {run.slots} of {run.scenario.run.slots}, {state}."
        if not (slots := run.slots):
            return render_page(_TITLE, lead, [], follows=going)
        recent = run.block(max(slots - _RECENT_SLOTS, 0), slots)
        if not going and self._drawing.is_alive():
            self._drawing.join()
        if not going:
            self._draw(recent)
        elif not self._drawing.is_alive():
            self._drawing = threading.Thread(target=self._draw, args=[recent], daemon=True)
            self._drawing.start()
        return render_page(_TITLE, lead, [*self._numbers(recent), *self._figures], follows=going)

    def _numbers(self, recent: Block) -> Iterator[Section]:
        run = self.run
        setting = recent.su_tx[0, -1]
        now = {
            "SU throughput": f"{recent.su_delivered.mean():.3f}",
            "PU throughput": f"{recent.pu_delivered.mean():.3f}",
            "PU queue": recent.pu_queue[-1],
            "engine": label(run.scenario.engine.name),
            "power (dBm)": f"{setting['power_dbm']:g}",
            "order": setting["modulation_order"],
            "frame (bytes)": setting["frame_bytes"],
        }
        yield Section(
            "Now",
            f"Rates are over the last {len(recent)} slots.",
            table=Table(list(now), [list(now.values())]),
        )
        yield run_report.policy_section(recent)

    def _draw(self, recent: Block) -> None:
        with figure_style():
            sections = [
                run_report.timeline_section(recent),
                Section("PU queue", figure=run_curves.recent_queue(recent)),
                *run_report.engine_sections(self.run, [recent], len(recent)),
                *run_report.signal_sections(self.run),
            ]
        self._figures = [section.drawn() for section in sections]

    def warm_up(self) -> None:
        """Loads the fonts, templates and receiver, which cost more than many refreshes."""
        with figure_style():
            figure = Figure()
            figure.subplots()
        render_page(_TITLE, "", [Section("", figure=figure)])
        if self.run.scenario.backend.has_samples:
            from radio.modem.warmup import compile_kernels

            compile_kernels()


class _Handler(BaseHTTPRequestHandler):
    server: LivePage
    timeout = _IDLE_CONNECTION_S

    def do_GET(self) -> None:
        # Any other name means that a web site has pointed its own name at this machine.
        if self.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path != "/":
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            page = self.server.page().encode()
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            with contextlib.suppress(OSError):  # the tab was closed
                self.wfile.write(page)

    def log_message(self, format: str, *args: object) -> None:
        pass
