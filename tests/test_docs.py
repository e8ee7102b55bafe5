"""Every page's examples run, in order, in an empty folder.

`python` blocks share one namespace and `sh` blocks hold `tatonne` commands. A block with `title="NAME"` is
written to that file. Other languages, such as `console`, are only shown.
"""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli):
    namespace = {"__name__": "__main__"}
    for language, name, code in BLOCK.findall(page.read_text()):
        if name:
            Path(name).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec", dont_inherit=True), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                expected = re.search(r"# exits with (\d)", line)
                finished = cli(*arguments)
                assert (program, finished.returncode) == ("tatonne", int(expected[1]) if expected else 0), finished


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
