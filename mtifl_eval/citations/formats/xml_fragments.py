"""Slices XML into records, and records into the required elements, for lxml to parse.

This bounds memory, confines a syntax error to its record, keeps the DOCTYPE from the parser, and
skips the two thirds of a PubMed file that are authors, references and history.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from lxml import etree

from mtifl_eval.citations.formats.fields import InvalidRecordError, normalize_whitespace
from mtifl_eval.core import limits
from mtifl_eval.core.archives import ArchiveMember

T = TypeVar("T")
Element = etree._Element

_MAX_CACHE_BYTES = 32 * limits.MB
_PARSER = etree.XMLParser(
    resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False
)
_FIRST_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<([A-Za-z_][\w:.-]*)", re.DOTALL)
_PREFIXED_TAG = re.compile(r"(</?)[A-Za-z_][\w.-]*:")
_PREFIXED_ATTRIBUTE = re.compile(r"(\s(?!xml)[A-Za-z_][\w.-]*):(?=[\w.-]+\s*=[^<>]{0,2000}>)")
_TAG_END = re.compile(r"(?<=-->)|\s*>")
# Other declarations are ignored: .NET programs declare "utf-16" in files that they save as UTF-8.
_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["'](ISO-8859-[1-9]|windows-125[0-8])["']""", re.I)


def find_root_tag(head: str) -> str:
    return next((match[1] for match in _FIRST_TAG.finditer(head) if match[1]), "")


def split_records(
    member: ArchiveMember, tags: tuple[str, ...], root: str
) -> Iterator[tuple[str, str]]:
    """Yield (tag, XML) for each element named in `tags`. The file must end by closing `root`."""
    opening = re.compile(rf"<({'|'.join(tags)}|!--)(?:(?<=-)|(?![\w-]))")
    declared = _ENCODING.match(member.head)
    text, count = "", 0
    for block in member.iter_blocks(declared[1].decode() if declared else "utf-8-sig"):
        text += block
        offset = 0
        while start := opening.search(text, offset):
            tag = start[1]
            closing = "-->" if tag == "!--" else f"</{tag}"
            end = text.find(closing, start.end())
            if end < 0 or not (tag_end := _TAG_END.match(text, end + len(closing))):
                offset = start.start()
                break
            offset = tag_end.end()
            if tag != "!--":
                count += 1
                if text.find(start[0], start.end(), end) >= 0:
                    raise member.build_truncation_error(f"</{tag}> is missing", f"record {count}")
                yield tag, text[start.start() : offset]
        else:
            offset = max(offset, len(text) - 4096)
        text = text[offset:]
        if len(text) > limits.MAX_RECORD_LENGTH:
            raise member.build_record_size_error(f"record {count + 1}")
    if opening.search(text):
        raise member.build_truncation_error("it ends inside this record", f"record {count + 1}")
    if (
        not re.search(rf"</{re.escape(root)}\s*>|<{re.escape(root)}\s*/>", text)
        and root not in tags
    ):
        raise member.build_truncation_error(f"</{root}> is missing", f"after record {count}")


def build_element_finder(*tags: str) -> Callable[[str], dict[str, str]]:
    """Return a function that maps XML to the first element of each of `tags`, as XML by tag.

    The content of a matched element is not searched.
    """
    search = re.compile(rf"<({'|'.join(tags)})(?:\s[^<>]*+)?+(?<!/)>").search
    end_tags = {tag: (tag, f"</{tag}>", len(tag) + 3) for tag in tags}

    def find_elements(xml: str) -> dict[str, str]:
        elements: dict[str, str] = {}
        offset = 0
        while start := search(xml, offset):
            tag, end_tag, length = end_tags[start[1]]
            begin = start.start()
            offset = xml.find(end_tag, begin) + length
            if offset < length:
                raise InvalidRecordError(f"the XML is not well-formed (<{tag}> is never closed)")
            if tag not in elements:
                elements[tag] = xml[begin:offset]
        return elements

    return find_elements


def parse_fragment(xml: str) -> Element:
    try:
        return etree.fromstring(xml.encode(), _PARSER)
    except etree.XMLSyntaxError as error:
        # A prefix, such as MathML's, may be declared on an element outside this fragment.
        if error.msg.startswith("Namespace prefix"):
            unprefixed = _PREFIXED_ATTRIBUTE.sub(r"\1-", _PREFIXED_TAG.sub(r"\1", xml))
            if unprefixed != xml:
                return parse_fragment(unprefixed)
        cause = re.sub(r",? line [0-9]+.*", "", error.msg, flags=re.DOTALL)
        raise InvalidRecordError(
            f"the XML is not well-formed ({normalize_whitespace(cause[:100])})"
        ) from None


def parse_leniently(parse: Callable[[str], T], xml: str) -> T:
    """Return `parse(xml)`, where `parse` slices text and expects the markup that lxml writes.

    Other markup is rewritten first: comments, processing instructions and CDATA, which can contain
    text that looks like a tag, and spaces in end tags, on which `parse` must raise.
    """
    if not ("!" in xml and "<!" in xml) and not ("?" in xml and "<?" in xml):
        try:
            return parse(xml)
        except InvalidRecordError:
            if not re.search(r"\s>", xml):
                raise
    return parse(etree.tostring(parse_fragment(xml), encoding="unicode"))


def get_element_text(element: Element) -> str:
    """Return the text of `element`, including nested markup such as italics and formulas."""
    if len(element):
        return normalize_whitespace(
            etree.tostring(element, method="text", encoding="unicode", with_tail=False)
        )
    return normalize_whitespace(element.text or "")


def parse_inner_text(xml: str) -> str:
    if not xml:
        return ""
    text = xml[xml.find(">") + 1 : xml.rfind("<")]
    return (
        get_element_text(parse_fragment(xml))
        if "<" in text or "&" in text
        else normalize_whitespace(text)
    )


class ParseCache(dict[str, T]):
    """`cache[xml]` parses each distinct fragment once. It is cleared when it exceeds 32 MB."""

    __slots__ = ("parse", "size")

    def __init__(self, parse: Callable[[str], T]) -> None:
        self.parse = parse
        self.size = 0

    def __missing__(self, xml: str) -> T:
        self.size += len(xml) + 200
        if self.size > _MAX_CACHE_BYTES:
            self.clear()
            self.size = 0
        self[xml] = value = self.parse(xml)
        return value
