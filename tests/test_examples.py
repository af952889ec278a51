"""Every example and every Python block and command of the manual runs."""

import re
import runpy
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from skstgcl.cli import main
from skstgcl.cli._arguments import make_parser

ROOT = Path(__file__).parents[1]
EXPECTED = {
    "grid_search.py": r"(with(out)? labels: \{.* 0\.[7-9]\d\n){2}tuned .* F1 0\.[7-9]",
    "picture.py": r"saved demo.png, with [1-9] incidents",
    "pipeline.py": r"average precision: (0\.[6-9]|1\.0)",
    "replay_outage.py": r"truth: (\S+) [\s\S]*opened; culprit: \1\n[\s\S]*closed; culprit: \1\n",
    "save_and_load.py": r"(identical scores: True\n){2}",
    "with_sktime.py": r"average precision: (0\.[6-9]|1\.0)[\s\S]*ilocs",
}


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert re.search(EXPECTED[script], capsys.readouterr().out)


def test_manual(tmp_path, monkeypatch):
    """Each page continues from the README's ``data`` and ``detector``."""
    monkeypatch.chdir(tmp_path)

    def run(page, names):
        for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            exec(compile(block, page.name, "exec"), names)
        return names

    from_readme = run(ROOT / "README.md", {})
    assert len(from_readme["detector"].incidents(from_readme["data"].test))
    for page in sorted(ROOT.glob("docs/*.md")):
        run(page, dict(from_readme))


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def test_no_block_escapes_the_tests():
    """``py`` needs a server, so test_prometheus.py runs it. ``text`` is output, checked below."""
    others = {
        (page.name, kind)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for kind in re.findall(r"```(\w*)\n.*?```", page.read_text(), re.DOTALL)
        if kind != "python"
    }
    assert others == {
        ("README.md", "sh"),
        ("command-line.md", "sh"),
        ("command-line.md", "text"),
        ("backtest.md", "sh"),
        ("feedback.md", "sh"),
        ("files.md", "py"),
        ("datasets.md", "py"),
        ("tutorial.md", "py"),
        *(("watch.md", kind) for kind in ("sh", "toml", "yaml")),
    }


def test_commands_of_the_readme():
    """They install and test, so they are only tried here; CI runs them for real."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    installs = [["pip", "install", f".[{extra}]"] for extra in project["optional-dependencies"]]
    for command in commands((ROOT / "README.md").read_text()):
        if command[0] == "make":
            subprocess.run([*command, "--dry-run"], cwd=ROOT, check=True)
        elif command[0] == "skstgcl":
            make_parser().parse_args(command[1:])
        else:
            assert command in installs


def test_commands_for_verdicts():
    """They need a watcher, which test_watch_verdicts.py gives them."""
    lines = commands((ROOT / "docs" / "feedback.md").read_text())
    parsed = {make_parser().parse_args(line[1:]).command for line in lines}
    assert parsed == {"confirm", "dismiss", "verdicts"}


def test_commands_of_the_manual(tmp_path, monkeypatch, capsys):
    """The page begins with the demo, whose files the other commands use."""
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "command-line.md").read_text()
    for program, *arguments in commands(page):
        if program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            assert (program, main(arguments)) == ("skstgcl", 0)
    printed = capsys.readouterr().out
    assert re.search(r"in (\S+) +\S+ page blames \1\n", printed)
    assert re.search(r"```text\n(.*?)```", page, re.DOTALL)[1] in printed
    assert "Incident 1" in Path("report.html").read_text(encoding="utf-8")
