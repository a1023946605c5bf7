"""The examples in the docs run as they are written, and the links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from made import shops

import storecast as sc

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)
DEMO = "storecast demo\n"


def examples_of(page):
    return [(kind, dedent(code)) for kind, code in BLOCKS.findall(page.read_text()) if not code.startswith("make ")]


def run(kind, code, folder):
    command = ["sh", "-ec", code] if kind == "sh" else [sys.executable, "-c", code]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Most pages begin by making it."""
    run("sh", DEMO, folder := tmp_path_factory.mktemp("docs"))
    return folder / "demo"


@pytest.mark.parametrize("page", [*filter(examples_of, PAGES)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, demo, program, tmp_path):
    for kind, code in examples_of(page):
        for name in re.findall(r"\b(curl|sqlite3) ", code) * (kind == "sh"):
            program(name)
        if DEMO in code:
            shutil.copytree(demo, tmp_path / "demo", dirs_exist_ok=True)
        run(kind, code.replace(DEMO, ""), tmp_path)


def test_the_model_that_contributors_are_shown_forecasts():
    exec(examples_of(ROOT / "CONTRIBUTING.md")[0][1], names := {"__name__": __name__})
    assert sc.backtest(shops(60), [names["Drift"]()], 4, windows=1).to_polars()["wape"].item() < 0.3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (name, anchor)


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[2:]} <= {*re.findall(r"docs/[\w.-]+", PAGES[0].read_text())}
