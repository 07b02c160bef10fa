"""The manual's examples, run as written."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from pdedsl.cli import main
from pdedsl.settings import OPTIONS

DOCS = Path(__file__).parents[2] / "docs"
SAVED_AS = {"pde": "plume.pde", "csv": "probes.csv"}


@pytest.mark.parametrize("page", ["tutorial.md", "usage.md"])
def test_the_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert any(language == "python" for language, _ in blocks)
    for language, text in blocks:
        if language in SAVED_AS:
            Path(SAVED_AS[language]).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.splitlines():
                monkeypatch.setattr(sys, "argv", shlex.split(line))
                with pytest.raises(SystemExit) as stop:
                    main()
                assert stop.value.code == 0, line


def test_every_setting_is_documented():
    page = (DOCS / "usage.md").read_text(encoding="utf-8")
    assert [
        word for name, option in OPTIONS.items() for word in (name, *option.choices) if f"`{word}`" not in page
    ] == []
