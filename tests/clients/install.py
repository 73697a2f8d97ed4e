"""Installs each client outside the checkout, by the commands in its docs, beside its example."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.harness.tools import ROOT, require_path, require_tool

BUILT = shutil.ignore_patterns("node_modules", "dist", "*.tgz", "__pycache__")


def run(command, cwd, **environment):
    done = subprocess.run(
        ["sh", "-ec", command],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def code_block(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"(?<!-->\n)```{language}\n(.*?)```", text, re.DOTALL)[1]


class Installs:
    """Each attribute is the command that runs that example with the scenario routes added."""

    def __init__(self, folder):
        self._folder = folder
        self._checkout = folder / "checkout"
        shutil.copytree(ROOT / "clients", self._checkout / "clients", ignore=BUILT)

    def _project(self, language, *example_files):
        project = self._folder / language
        project.mkdir()
        for name in example_files:
            shutil.copy(ROOT / "examples" / language / name, project)
        for file in (Path(__file__).parent / "backends" / language).glob("scenarios.*"):
            shutil.copy(file, project)
        return project

    def _follow_docs(self, language, project, before):
        commands = code_block(f"client-{language}.md", "sh")
        run(f"{before}\n{commands}", project, CHECKOUT=str(self._checkout))

    @functools.cached_property
    def python(self):
        uv = require_path(Path(sys.executable).with_name("uv"))
        project = self._project("python", "app.py")
        before = f"""
            {uv} venv -q -p {sys.executable} venv && . venv/bin/activate
            pip() {{ {uv} pip "$@"; }}
            pip install fastapi uvicorn
        """
        self._follow_docs("python", project, before)
        return [project / "venv/bin/python", project / "scenarios.py"]

    @functools.cached_property
    def go(self):
        require_tool("go")
        project = self._project("go", "main.go")
        self._follow_docs("go", project, "go mod init example/backend")
        run("go build -race -o backend", project)
        return [project / "backend"]

    @functools.cached_property
    def typescript(self):
        require_tool("npm")
        project = self._project("typescript", "server.ts", "tsconfig.json", "package.json")
        before = """
            export npm_config_audit=false npm_config_fund=false npm_config_prefer_offline=true
            npm pkg delete dependencies.budgetd-client
        """
        self._follow_docs("typescript", project, before)
        run("node_modules/.bin/tsc", project)
        return [require_tool("node"), project / "scenarios.mjs"]
