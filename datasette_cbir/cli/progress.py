"""Progress bars."""

import sys
from contextlib import ExitStack
from typing import Any

import click

BAR_STEPS = 1000


class Bars(ExitStack):
    """A progress bar on standard error for each stage in turn."""

    _bar: Any = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if not total:
            self.close()
            self._bar = None
            click.echo(stage, err=True)
            return
        if self._bar is None or self._bar.label != stage or self._bar.finished:
            self.close()
            self._bar = self.enter_context(
                click.progressbar(length=total, label=stage, show_pos=True, file=sys.stderr)
            )
        if done == total or done - self._bar.pos >= total / BAR_STEPS:
            self._bar.update(done - self._bar.pos)
