"""An instruction as evidence."""

from collections.abc import Mapping

from tutee.core.errors import InputError
from tutee.language.local import LocalReader
from tutee.language.reading import Reader
from tutee.preferences.evidence import Words

LONGEST_TEXT = 400


def heard(text: str, objectives: Mapping[str, str], reader: Reader | None) -> Words | None:
    """None where the text bears on no objective."""
    if not isinstance(text, str) or not 0 < len(text := text.strip()) <= LONGEST_TEXT:
        raise InputError(f"An instruction is a text of 1 to {LONGEST_TEXT} characters. Give a longer one in parts.")
    text = text.encode(errors="replace").decode()  # a shell may pass bytes that are not text
    wanted, dismissed = (reader or LocalReader())(text, objectives)
    return Words(text, tuple(wanted.tolist()), tuple(dismissed.tolist())) if wanted.any() or dismissed.any() else None
