"""Comparisons put to a person in the terminal."""

import sys
from typing import Any

from tutee.cli.console import printable
from tutee.cli.texts import question_text

KEYS = {"a": "a", "1": "a", "b": "b", "2": "b", "?": "cannot tell", "c": "cannot tell", "u": "undo", "q": "stop"}
KEYS |= {"can't tell": "cannot tell", "quit": "stop"} | {reply: reply for reply in KEYS.values()}


def ask_in_terminal(question: dict[str, Any]) -> str:
    """The end of input or Ctrl-C stops the questions, and keeps the answers so far."""
    print(printable(question_text(question)), file=sys.stderr)
    while True:
        print("Which is better? a, b, ? (can't tell), u (undo), q (stop): ", end="", file=sys.stderr, flush=True)
        try:
            if reply := KEYS.get(input().strip().lower()):
                return reply
        except (EOFError, KeyboardInterrupt):
            print(file=sys.stderr)
            return "stop"
