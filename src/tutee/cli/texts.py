"""Results as text for a person."""

from typing import Any

from tutee.core.errors import listing

MOST_LINES, MOST_DOUBTS, BAR = 60, 3, 30


def score_text(result: dict[str, Any]) -> str:
    low, high = result["interval"]
    return f"{result['mean_return']:.1f} (95% interval {low:.1f} to {high:.1f})"


def objectives_text(result: dict[str, Any]) -> str:
    rows = [
        (name, f"{mean:.4g}", f"weight {result['weights'][name]:.3g}") for name, mean in result["objectives"].items()
    ]
    return _aligned(rows + [(name, f"{result[name]:.3f}", "") for name in ("success", "spl") if name in result], "  ")


def judgement_text(result: dict[str, Any]) -> str:
    def score(value: float, interval: list[float]) -> str:
        return f"{value:.4g} (90% interval {interval[0]:.4g} to {interval[1]:.4g})"

    facts = [("verdict", f"{result['verdict']}: {result['reason']}")]
    if result["estimate"] is not None:
        facts += [
            ("policy", score(result["estimate"], result["interval"])),
            ("logged", score(result["logged_return"], result["logged_interval"])),
            ("method", f"{result['method']}, from {result['episodes']:,} episodes, to step {result['horizon']:,}"),
        ]
    facts += [
        ("unsupported", f"{result['unsupported']:.1%} of its actions are unlike any in the log"),
        ("action error", f"{result['action_error']:.4g}"),
    ]
    return _aligned(facts)


def sweep_text(result: dict[str, Any]) -> str:
    rows = [
        (
            str(index),
            " ".join(f"{name}={value}" for name, value in row["settings"].items()) or "as given",
            f"{row['iqm']:.5g}" if row["scores"] else "",
            "{:.5g} to {:.5g}".format(*row["interval"]) if row["interval"] else "",
            f"{len(row['scores'])}" + f" ({len(row['failed'])} failed)" * bool(row["failed"]),
        )
        for index, row in enumerate(result["table"])
    ]
    table = _aligned([("case", "settings", "IQM", "95% interval", "seeds"), *rows])
    return f"Interquartile means of the {result['measure']}:\n{table}\nSaved {result['report']}"


def preference_text(result: dict[str, Any]) -> str:
    rows = [
        (name, f"{weight:.2f}", f"{low:.2f} to {high:.2f}", "#" * round(BAR * weight))
        for (name, weight), (low, high) in zip(result["weights"].items(), result["intervals"].values(), strict=True)
    ]
    doubts = [f"The evidence cannot separate {a} from {b}." for a, b in result["inseparable"][:MOST_DOUBTS]]
    return "\n".join([_aligned([("objective", "weight", "90% interval", ""), *rows]), *doubts])


def question_text(question: dict[str, Any]) -> str:
    def facts(episode: dict[str, Any]) -> dict[str, float]:
        return episode["objectives"] | {f"({name})": episode[name] for name in ("steps", "success") if name in episode}

    episodes = [(side.upper(), facts(episode)) for side in "ab" for episode in question[side]]
    rows = [(name, *(f"{own[name]:.4g}" for _, own in episodes)) for name in episodes[0][1]]
    heading = f"\nQuestion {question['number']} of {question['of']}. A and B start alike, and higher is better."
    return f"{heading}\n{_aligned([('', *(side for side, _ in episodes)), *rows], '  ')}"


def dataset_text(summary: dict[str, Any]) -> str:
    def spread(values: dict[str, float]) -> str:
        return f"{values['min']:.6g} to {values['max']:.6g}, median {values['median']:.6g}"

    by_role: dict[str, list[str]] = {}
    for name, role in summary["columns"].items():
        by_role.setdefault(role, []).append(name)
    returns = summary["returns"]
    facts = {
        "format": summary["format"],
        "steps": f"{summary['steps']:,}",
        "episodes": f"{summary['episodes']:,} ({summary['terminated']:,} terminated)",
        "lengths": spread(summary["lengths"]),
        "returns": f"{spread(returns)}, mean {summary['mean_return']:.6g}" if returns else "no rewards",
        "shapes": f"observation {tuple(summary['observation_shape'])}, action {tuple(summary['action_shape'])}",
    }
    if summary["objectives"]:
        facts["objectives"] = ", ".join(f"{name} {mean:.4g}" for name, mean in summary["objectives"].items())
    values = [
        (
            value["role"],
            value["name"],
            value["kind"] + ("" if "categories" in value["kind"] else f", {value['min']:.5g} to {value['max']:.5g}"),
        )
        for value in summary["values"]
    ]
    if len(values) > MOST_LINES:
        values[MOST_LINES // 2 : -MOST_LINES // 2] = [("…", "", f"--json lists all {len(values)}")]
    sections = (
        _aligned(list(facts.items())),
        "Read as\n" + _aligned([(role, listing(names, 12)) for role, names in by_role.items()], "  "),
        "Values\n" + _aligned(values, "  "),
        *(f"Warning: {warning}" for warning in summary["warnings"]),
    )
    return "\n\n".join(sections)


def _aligned(rows: list[Any], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
