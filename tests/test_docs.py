"""The examples in the docs run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCKS = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/getting-started.md",
        "docs/models.md",
        "docs/cleaning.md",
        "docs/totals.md",
        "docs/explaining.md",
        "docs/reports.md",
        "docs/comparing.md",
        "docs/tuning.md",
        "docs/networks.md",
        "docs/structural.md",
    ],
)
def test_the_examples_of_a_page_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    examples = [(kind, code) for kind, code in BLOCKS.findall((ROOT / page).read_text()) if "make " not in code]
    assert examples
    for kind, code in examples:
        command = ["sh", "-ec", code] if kind == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
