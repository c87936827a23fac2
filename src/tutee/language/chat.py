"""Instructions read by a chat model, with worked examples and reasoning before the answer (Hwang et al., 2024)."""

import json
import os
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from typing import Annotated, Any

import msgspec
import numpy as np

from tutee.core.errors import InputError, TuteeError, listing
from tutee.core.settings import Positive, checked
from tutee.language.reading import Reading

KEY_VARIABLE = "TUTEE_API_KEY"
HIGHEST_SCORE, LONGEST_REASONING, LONGEST_REPLY = 10, 400, 1 << 20
INSTRUCTIONS = (
    "An agent balances the objectives listed, and a person tells it something. Reason briefly, step by step, about "
    f"what the person needs. Then score how much each objective matters to them, from 0 to {HIGHEST_SCORE}. If the "
    'words bear on no objective, score all 0. Reply with one JSON object that has "reasoning" and "scores".'
)
_KITCHEN = {"haste": "Serve the meal soon.", "thrift": "Use cheap ingredients.", "tidiness": "Make no mess."}
EXAMPLES = [
    ("I have only just mopped.", "They want the floor to stay clean. That is tidiness.", (2, 2, 9)),
    ("Spend what you like, but don't keep us waiting.", "Cost is waived. Not waiting means haste.", (9, 0, 2)),
    ("Is it raining?", "This says nothing about how to cook.", (0, 0, 0)),
]


class _Answer(msgspec.Struct):
    scores: dict[str, Annotated[float, msgspec.Meta(ge=0, le=HIGHEST_SCORE)]]


@dataclass(frozen=True)
class ChatReader:
    """An OpenAI-compatible `endpoint`, such as http://localhost:8080/v1. Its key comes from TUTEE_API_KEY."""

    endpoint: str
    model: str = "default"
    timeout: float = 60.0

    def __post_init__(self) -> None:
        checked("timeout", self.timeout, Positive)
        if not self.endpoint.startswith(("http://", "https://")):
            raise InputError(f"The endpoint {self.endpoint!r} must be an address like http://localhost:8080/v1.")

    def __call__(self, text: str, objectives: Mapping[str, str]) -> Reading:
        reply = self._post(self._request(text, objectives))
        try:
            content = json.loads(reply)["choices"][0]["message"]["content"]
            answer = msgspec.json.decode(content[content.index("{") : content.rindex("}") + 1], type=_Answer)
            if answer.scores.keys() != objectives.keys():
                raise ValueError(f"it scored {listing(answer.scores)}")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise TuteeError(
                f"{self.endpoint} did not answer with a score from 0 to {HIGHEST_SCORE} for each of "
                f"{listing(objectives)} ({error}). Try again, or try a larger --model."
            ) from error
        scores = np.array([answer.scores[name] for name in objectives])
        above = scores - (scores.min() if np.ptp(scores) else 0)
        return Reading(above / (above.sum() or 1), 1.0 * ((scores == 0) & scores.any()))

    def _request(self, text: str, objectives: Mapping[str, str]) -> dict[str, Any]:
        def asked(text: str, objectives: Mapping[str, str]) -> dict[str, str]:
            return {"role": "user", "content": json.dumps({"objectives": dict(objectives), "person": text})}

        def fields(properties: dict[str, Any]) -> dict[str, Any]:
            return {
                "type": "object",
                "properties": properties,
                "required": [*properties],
                "additionalProperties": False,
            }

        messages = [{"role": "system", "content": INSTRUCTIONS}]
        for said, reasoning, scores in EXAMPLES:
            answer = {"reasoning": reasoning, "scores": dict(zip(_KITCHEN, scores, strict=True))}
            messages += [asked(said, _KITCHEN), {"role": "assistant", "content": json.dumps(answer)}]
        score = {"type": "integer", "minimum": 0, "maximum": HIGHEST_SCORE}
        reasons = {"type": "string", "maxLength": LONGEST_REASONING}
        schema = fields({"reasoning": reasons, "scores": fields(dict.fromkeys(objectives, score))})
        return {
            "model": self.model,
            "messages": [*messages, asked(text, objectives)],
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": {"name": "priorities", "schema": schema}},
        }

    def _post(self, body: dict[str, Any]) -> bytes:
        address = self.endpoint.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        request = urllib.request.Request(address, json.dumps(body).encode(), {"Content-Type": "application/json"})
        if key := os.environ.get(KEY_VARIABLE, "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        try:
            with urllib.request.urlopen(request, timeout=self.timeout) as response:
                return response.read(LONGEST_REPLY)
        except urllib.error.HTTPError as error:
            said = error.read(300).decode(errors="replace").replace(key or KEY_VARIABLE, KEY_VARIABLE)
            raise TuteeError(
                f"{address} refused the request ({error.code}): {said}\nCheck --endpoint, --model and {KEY_VARIABLE}."
            ) from error
        except (OSError, HTTPException, ValueError) as error:
            raise TuteeError(
                f"No answer from {address} within {self.timeout:g} s ({error}). Check that the server is running, "
                "or allow longer with --timeout."
            ) from error
