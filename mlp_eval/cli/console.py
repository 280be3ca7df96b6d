"""Results go to stdout; notes and progress go to stderr."""

import sys
import time
from typing import Any

import click

BAR_DELAY_SECONDS = 0.25  # a job that is over by then never pays for importing tqdm


class Console:
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self._bar: Any = None
        self._task = ""
        self._started = 0.0

    def write(self, text: str) -> None:
        self.end_progress()
        sys.stdout.write(text)

    def bold(self, text: str) -> str:
        return click.style(text, bold=True) if sys.stdout.isatty() else text

    def note(self, text: str) -> None:
        self.end_progress()
        if not self.quiet:
            sys.stdout.flush()
            click.echo(text, err=True)

    def progress(self, task: str, done: int, total: int | None) -> None:
        if self.quiet or not sys.stderr.isatty():
            return
        if task != self._task:
            self.end_progress()
            self._task, self._started = task, time.monotonic()
        is_download = task != "rows"
        if self._bar is None and (is_download or time.monotonic() - self._started > BAR_DELAY_SECONDS):
            from tqdm import tqdm

            unit = "B" if is_download else " rows"
            self._bar = tqdm(desc=task, total=total, initial=done, unit=unit, unit_scale=True, leave=False)
        if self._bar is not None:
            self._bar.update(done - self._bar.n)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._task = None, ""
