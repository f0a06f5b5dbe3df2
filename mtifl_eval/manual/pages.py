"""Renders the Markdown files of docs/ as HTML, once per process."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse
from django.utils.safestring import SafeString

from mtifl_eval.manual.routes import build_manual_url

if TYPE_CHECKING:
    from markdown_it.token import Token

# These files are beside docs/. The keys are page names.
_PROJECT_FILES = {
    "readme": "README.md",
    "changelog": "CHANGELOG.md",
    "contributing": "CONTRIBUTING.md",
}
_PROJECT_PAGES = (*_PROJECT_FILES, "architecture", "benchmarks")
CHAPTERS = ("Guides", "Reference", "Methods", "The project")
_MAX_UNSTACKED_COLUMNS = 2


class Heading(NamedTuple):
    level: int
    text: str
    anchor: str


class ManualPage(NamedTuple):
    name: str
    html: SafeString  # without the title
    headings: list[Heading]  # the first is the title

    @property
    def title(self) -> str:
        return self.headings[0].text

    @property
    def url(self) -> str:
        return build_manual_url(self.name)

    @property
    def chapter(self) -> str:
        directory = posixpath.dirname(self.name).capitalize()
        if self.name in _PROJECT_PAGES:
            return "The project"
        return directory if directory in CHAPTERS else "Reference"


@cache
def list_page_paths() -> dict[str, str]:
    """Return the path of each page's file, relative to ASSET_DIR, by page name."""
    return {name.removesuffix(".md"): f"docs/{name}" for name in _find_files("*.md")} | (
        _PROJECT_FILES
    )


@cache
def list_image_paths() -> dict[str, Path]:
    return {name: settings.ASSET_DIR / "docs" / name for name in _find_files("*.png")}


def _find_files(pattern: str) -> list[str]:
    directory = settings.ASSET_DIR / "docs"
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob(pattern))


def list_pages() -> list[ManualPage]:
    pages = map(load_page, list_page_paths())
    return sorted(pages, key=lambda page: (CHAPTERS.index(page.chapter), page.title))


@cache
def load_page(name: str) -> ManualPage:
    path = list_page_paths()[name]
    return ManualPage(name, *render_markdown((settings.ASSET_DIR / path).read_text("utf-8"), path))


def render_markdown(text: str, path: str) -> tuple[SafeString, list[Heading]]:
    """Return the HTML and headings of `text`, whose links are relative to the file `path`."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default")  # this preset has tables, and escapes raw HTML
    tokens = parser.parse(text)
    headings = _assign_anchors(tokens)
    _label_table_cells(tokens)
    for token in tokens:
        _rewrite_links(token.children or [], path)
    body = tokens[3:] if tokens[0].tag == "h1" else tokens
    return SafeString(parser.renderer.render(body, parser.options, {})), headings


def _get_plain_text(inline: Token) -> str:
    return "".join(child.content for child in inline.children or ())


def _assign_anchors(tokens: list[Token]) -> list[Heading]:
    """Give each heading the id that GitHub does, so that one link works in both places."""
    headings, counts = [], Counter[str]()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            text = _get_plain_text(tokens[index + 1])
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            anchor = f"{slug}-{counts[slug]}" if counts[slug] else slug
            counts[slug] += 1
            token.attrSet("id", anchor)
            headings.append(Heading(int(token.tag[1]), text, anchor))
    return headings


def _label_table_cells(tokens: list[Token]) -> None:
    """Give each cell its column's label, which a phone shows when it stacks the row."""
    for index, token in enumerate(tokens):
        # Alignment is an inline style, which the content security policy forbids.
        if "right" in str(token.attrs.pop("style", "")):
            token.attrSet("class", "num")
        if token.type == "table_open":
            table, labels = token, []
        elif token.type == "th_open":
            labels.append(_get_plain_text(tokens[index + 1]))
            if not labels[-1]:  # an empty header is not a header to a screen reader
                token.tag = tokens[index + 2].tag = "td"
        elif token.type == "tbody_open":
            next_labels = cycle(labels)
            if len(labels) > _MAX_UNSTACKED_COLUMNS:
                table.attrSet("class", "wide")
        elif token.type == "td_open":
            token.attrSet("data-label", next(next_labels))


def _rewrite_links(children: list[Token], path: str) -> None:
    for token in children:
        attribute = {"link_open": "href", "image": "src"}.get(token.type)
        if attribute and (url := _resolve_link(str(token.attrs.pop(attribute)), path)):
            token.attrSet(attribute, url)


def _resolve_link(link: str, path: str) -> str | None:
    """Return the URL of `link` in the file `path`, or None if the site does not serve its file."""
    parts = urlsplit(link)
    if parts.scheme or not parts.path:
        return link
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), parts.path))
    if (image_name := target.removeprefix("docs/")) in list_image_paths():
        return reverse("manual:image", args=[image_name])
    for name, page_path in list_page_paths().items():
        if page_path == target:
            return build_manual_url(f"{name}#{parts.fragment}".rstrip("#"))
    return None
