"""What the README and the pages of docs/ say, read from their Markdown."""

import dataclasses
import re
import shlex

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"python3? -m ((?:dpen_jax|tfds_dpog|launch)[\w.]*)(.*?)(?=`|&&| \| | > |$)", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Command:
    page: str
    module: str
    arguments: tuple[str, ...]

    def __str__(self):
        return f"{self.page}: {shlex.join([self.module, *self.arguments])}"


def commands():
    """Every `python -m` of this project, in a block or within a line."""
    return [
        Command(page.name, module, tuple(shlex.split(arguments, comments=True)))
        for page in PAGES
        for module, arguments in _COMMAND.findall(_read(page).replace("\\\n", " "))
    ]


def documented(page, words):
    """The module and arguments of the page's first command that holds these words."""
    found = [command for command in commands() if command.page == page and words in str(command)]
    assert found, f"{page} no longer has a command with {words!r}"
    return found[0].module, *found[0].arguments


def python_blocks(page):
    return [code for language, code in _BLOCK.findall(_read(page)) if language == "python"]


def local_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", _prose(page)) if "://" not in link]


def anchors(page):
    """The headings as GitHub names them in links."""
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _prose(page):
    return _BLOCK.sub("", _read(page))


def _read(page):
    return page.read_text(encoding="utf-8")
