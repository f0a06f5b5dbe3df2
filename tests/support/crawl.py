"""Crawls a site, to time its pages or to search them for leaked data."""

import html
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urldefrag, urljoin, urlsplit

LINK = re.compile(r'(?:href|src)="([^"]*)"')
NUMBER = re.compile(r"[0-9a-f-]{36}|\d+")


def get_url_pattern(url: str) -> str:
    """Return `url` without its ids and query values, which identifies the kind of page."""
    parts = urlsplit(url)
    if parts.path.startswith("/manual/"):  # its pages hold no data, and have their own test
        return "/manual/"
    query = [f"{k}={v}" if k == "download" else k for k, v in sorted(parse_qsl(parts.query))]
    return NUMBER.sub("N", parts.path + "?" * bool(query) + "&".join(query))


def crawl_site(
    get: Callable[[str], Any],
    *,
    max_per_pattern: int = 1,
    should_follow: Callable[[str], Any] = bool,
) -> Iterator[tuple[str, Any]]:
    """Yield each reachable URL and its response, for at most `max_per_pattern` URLs per pattern."""
    queue, seen, pattern_counts = deque(["/"]), {"/"}, Counter[str]()
    while queue:
        url = queue.popleft()
        response = get(url)
        yield url, response
        links = [response.headers.get("Location", "")]
        if "html" in response.headers.get("Content-Type", ""):
            links += LINK.findall(response.text)
        for link in links:
            found = urldefrag(urljoin(url, html.unescape(link))).url
            is_internal = found.startswith("/") and not found.startswith(("//", "/static/"))
            # Skip long combinations of filters, which are unbounded. Each is also requested alone.
            has_few_filters = len(parse_qsl(urlsplit(found).query)) <= 3
            if is_internal and has_few_filters and found not in seen and should_follow(found):
                seen.add(found)
                pattern_counts[get_url_pattern(found)] += 1
                if pattern_counts[get_url_pattern(found)] <= max_per_pattern:
                    queue.append(found)
