"""The `tutee` command. Each subcommand is a thin call to a public function."""

import gc

from tutee.cli.commands import app


def main() -> None:
    gc.set_threshold(100_000)  # importing and tracing make little garbage, and looking for it took a sixth of the start
    app(prog_name="tutee")
