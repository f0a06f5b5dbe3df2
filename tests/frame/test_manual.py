from urllib.parse import urldefrag, urljoin

import pytest
from django.urls import get_resolver
from lxml import html

from mtifl_eval.manual import pages
from mtifl_eval.manual.routes import MANUAL_TARGETS, build_manual_url
from mtifl_eval.menu import SECTION_BY_ROUTE


def iter_route_names(patterns, namespace=""):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            yield from iter_route_names(pattern.url_patterns, pattern.namespace or namespace)
        elif namespace:
            yield namespace, f"{namespace}:{pattern.name}"


def list_manual_urls():
    anchors = {f"{p.url}#{heading.anchor}" for p in pages.list_pages() for heading in p.headings}
    return {"/manual/", *anchors, *(urldefrag(url).url for url in anchors)}


@pytest.mark.parametrize(
    ("table", "exempt"), [(MANUAL_TARGETS, set()), (SECTION_BY_ROUTE, {"v1", "site_search"})]
)
def test_every_route_has_an_entry_and_every_entry_has_a_route(table, exempt):
    routes = list(iter_route_names(get_resolver().url_patterns))

    assert {
        name for namespace, name in routes if not {namespace, name} & {*table, *exempt}
    } == set()
    assert set(table) - {name for route in routes for name in route} == set()


def test_every_help_link_has_its_page_and_anchor():
    assert set(map(build_manual_url, MANUAL_TARGETS.values())) - list_manual_urls() == set()


def test_every_link_in_the_manual_has_its_page_and_anchor():
    urls = list_manual_urls()
    broken = [
        (page.name, link.text_content(), link.get("href"))
        for page in pages.list_pages()
        for link in html.fromstring(page.html).iter("a")
        if not link.get("href", "").startswith("http")
        and urljoin(page.url, link.get("href", "unserved")) not in urls
    ]

    # LICENSE is not a page, so its link is shown as text.
    assert [link for link in broken if link[0::2] != ("readme", None)] == []


def test_markdown_gets_github_anchors_and_site_urls_and_no_raw_html():
    text = (
        "# Title\n\n## Roy's `--json` design\n\n## Twice\n\n## Twice\n\n"
        "<b>bold</b> [a](../mesh.md#check-tags) [b](javascript:x) ![c](../overview.png)\n\n"
        "| Name | Count |\n|---|--:|\n| x | 1 |\n"
    )
    body, headings = pages.render_markdown(text, "docs/guides/example.md")

    assert [each.anchor for each in headings] == ["title", "roys---json-design", "twice", "twice-1"]
    assert '&lt;b&gt;bold&lt;/b&gt; <a href="/manual/mesh/#check-tags">a</a> [b](' in body
    assert 'src="/manual/images/overview.png"' in body
    assert '<td class="num" data-label="Count">1</td>' in body
    assert "style=" not in body


def test_the_site_serves_only_the_manuals_own_files(indexer, make_client):
    client = make_client(indexer)

    assert 'href="/manual/guides/indexer/">Help' in client.get("/rate/").text
    assert 'href="/manual/guides/indexer/"' in client.get("/manual/").text
    assert '<h2 id="my-work">' in client.get("/manual/guides/navigation/").text
    assert client.get("/manual/images/overview.png").content.startswith(b"\x89PNG")
    assert client.get("/manual/missing/").status_code == 404
    assert client.get("/manual/images/api.md").status_code == 404
