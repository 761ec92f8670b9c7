"""Runs the Python examples in the README and the docs, which are copied beside these tests."""

import re
from pathlib import Path

import pytest

PAGES = sorted((Path(__file__).parent.parent / "pages").glob("*.md"))
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    # ../adapter-tests runs those.
    if page.name != "frameworks.md"
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    # guest-bundles/tests runs those.
    if not re.search('"(analysis|science|workbench)"', code)
]


def test_the_pages_have_examples():
    assert EXAMPLES


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code):
    exec(code, {})
