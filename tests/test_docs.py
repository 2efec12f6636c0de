"""The manual's samples run, its links lead somewhere, and it names everything public."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest
from test_cli import run

import deap_gsgp as gs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def samples(page):
    return [code for language, code in blocks(page) if language == "python"]


@pytest.mark.filterwarnings("ignore:A class named")
@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_samples_run(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh" and page.name.startswith("guide"):
            run(*shlex.split(code.replace("\\\n", ""))[1:])
    assert namespace["gs"] is gs


def links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    return re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)


@pytest.mark.parametrize("page", list(filter(links, PAGES)), ids=lambda page: page.name)
def test_links_lead_to_files(page):
    assert [target for target in links(page) if not (page.parent / target).exists()] == []


def test_every_public_name_is_documented():
    manual = "\n".join(page.read_text("utf-8") for page in PAGES)
    assert "sshc" in gs.__all__
    assert [name for name in gs.__all__ if not re.search(rf"\b{name}\b", manual)] == []
