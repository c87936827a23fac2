"""The `tutee` command. Each subcommand is a thin call to a public function."""

from tutee.cli.commands import app


def main() -> None:
    app(prog_name="tutee")
