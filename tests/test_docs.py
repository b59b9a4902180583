import re
import shlex
import shutil

import pytest

from tests.files.pairs import RECORDINGS, run_aec

ROOT = RECORDINGS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RECORDINGS, "recordings")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/algorithms.md"])
def test_the_python_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_readmes_first_command_removes_the_echo():
    command = re.search(r"\.venv/bin/aec (cancel .*)", PAGES[0].read_text(encoding="utf-8"))[1]
    run = run_aec(*shlex.split(command))
    assert run.exit_code == 0 and float(re.search(r"ERLE\s+([\d.]+)", run.stdout)[1]) > 30


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
