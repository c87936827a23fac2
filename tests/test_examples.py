import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLES = {
    f"{page}-{index}": code
    for page in ("methods", "tabular")
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_of_the_manual_runs_and_its_assertions_hold(name):
    assert "assert " in EXAMPLES[name]
    exec(EXAMPLES[name], {"__name__": "example"})
