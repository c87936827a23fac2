"""Instructions read by two small models: one finds what a text is about, and one what follows from it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from tutee.language.reading import Reading
from tutee.language.transformer import Transformer

ENTAILMENT, EMBEDDING = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "sentence-transformers/all-MiniLM-L6-v2"
# Fitted to benchmarks/instructions/dev.csv.
BY_ENTAILMENT, BY_DESCRIPTION, BY_NAME = 0.85, 11.0, 7.0
RELATED_ABOVE, ON_TOPIC_ABOVE, WAIVED_ABOVE = -2.5, 4.0, 1.5
WANTS, WAIVES = "The speaker wants it to ", "There is no need to "
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s+|$)|\s+(?:but|[-–—])\s+|\n", re.IGNORECASE)
_loaded = cache(Transformer)


@dataclass(frozen=True)
class LocalReader:
    """Each model is a Hugging Face id or a folder: a DeBERTa-v3 entailment classifier, and a BERT sentence model."""

    entailment: str = ENTAILMENT
    embedding: str = EMBEDDING

    def __call__(self, text: str, objectives: Mapping[str, str]) -> Reading:
        judge, encoder = _loaded(self.entailment, "deberta-v2"), _loaded(self.embedding, "bert")
        names = [name.replace("_", " ") for name in objectives]
        goals = [
            f"{own[0].lower()}{own[1:]}" if own else f"prioritise {name}."
            for name, own in zip(names, objectives.values(), strict=True)
        ]
        described = [f"{name}: {own}" for name, own in zip(names, objectives.values(), strict=True)]
        by_description, by_name = np.split(encoder.embed(described + names), 2)
        topics = BY_DESCRIPTION * by_description + BY_NAME * by_name

        # "Slow is fine" is about speed, and asks for the opposite. Such clauses are set aside first.
        clauses = [clause for clause in _CLAUSE_END.split(text) if clause.strip()] or [text]
        subjects = (closeness := encoder.embed(clauses) @ topics.T).argmax(1)
        claims = [
            (one, lead + goals[at]) for one, at in zip(clauses, subjects, strict=True) for lead in (WAIVES, WANTS)
        ]
        waives = -np.diff(judge.entailment(claims).reshape(-1, 2))[:, 0] > WAIVED_ABOVE
        waives &= closeness.max(1) > ON_TOPIC_ABOVE
        dismissed, wanted = np.isin(range(len(names)), subjects[waives]), np.zeros(len(names))
        if not waives.all():
            rest = ", ".join(np.array(clauses)[~waives]) + "." if waives.any() else text
            follows = judge.entailment([(rest, WANTS + goal) for goal in goals])
            scores = np.where(dismissed, -np.inf, BY_ENTAILMENT * follows + topics @ encoder.embed([rest])[0])
            wanted = scipy.special.softmax(scores) if scores.max() > RELATED_ABOVE else wanted
        return Reading(wanted, dismissed.astype(float))
