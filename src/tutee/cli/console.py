"""What a command prints and how it exits."""

import functools
import inspect
import json
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from tutee.cli.options import Json
from tutee.core.errors import InputError, TuteeError

Outcome = tuple[dict[str, Any], str]  # for --json, and for a person
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Column names and labels are the user's text, and must not steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def reporting(command: Callable[..., Outcome]) -> Callable[..., None]:
    """Adds --json, and turns errors into a message and an exit code."""

    @functools.wraps(command)
    def run(as_json: bool, **given: Any) -> None:
        log = logging.getLogger("tutee")
        log.handlers, log.propagate = [_Log()], False
        log.setLevel(logging.INFO)
        warnings.simplefilter("ignore", FutureWarning)  # one library's notice to another, which users cannot act on
        sys.path.append(os.getcwd())  # noqa: PTH109 (for --env module:ID; last, so that it shadows nothing)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with _stdout_to_stderr():
                result, text = command(**given)
        except (TuteeError, OSError) as error:
            _fail(f"Error: {error}", 2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            folder = given.get("out") or given.get("run")
            resumable = (
                command.__name__ in ("imitate", "offline", "train", "resume", "demo") and folder and folder.is_dir()
            )
            again = " Repeat the command to continue." * (command.__name__ == "sweep")
            _fail("Interrupted." + again + (f" Continue with: tutee resume {folder}" if resumable else ""), 130)
        encoding = sys.stdout.encoding
        print(json.dumps(result) if as_json else printable(text).encode(encoding, "backslashreplace").decode(encoding))

    signature = inspect.signature(command)
    flag = inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), flag])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"as_json": Json}
    return run


def _fail(message: str, code: int) -> NoReturn:
    print(printable(message), file=sys.stderr)
    raise SystemExit(code)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Simulators print, from Python and from C; stdout is kept for the result."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)
