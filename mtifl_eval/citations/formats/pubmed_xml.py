"""PubMed XML, current (PubmedArticleSet) and old (MedlineCitationSet)."""

import re
from collections.abc import Iterator
from datetime import date

from mtifl_eval.citations.formats import fields
from mtifl_eval.citations.formats.fields import InvalidRecordError, normalize_whitespace
from mtifl_eval.citations.formats.mapping import FileMapper
from mtifl_eval.citations.formats.notation import build_terms, merge_subheadings
from mtifl_eval.citations.formats.records import (
    Concept,
    Heading,
    ParsedEntry,
    Record,
    SkippedRecord,
    Subheading,
    Withdrawal,
)
from mtifl_eval.citations.formats.xml_fragments import (
    Element,
    ParseCache,
    build_element_finder,
    find_root_tag,
    get_element_text,
    parse_fragment,
    parse_inner_text,
    parse_leniently,
    split_records,
)
from mtifl_eval.core.archives import ArchiveMember
from mtifl_eval.mesh.resolution import normalize_subheading_name

ROOT_TAGS = {
    *("PubmedArticleSet", "PubmedBookArticleSet", "MedlineCitationSet"),
    *("PubmedArticle", "PubmedBookArticle", "MedlineCitation"),
}
ENTITIES_MESSAGE = "the XML defines entities, which PubMed's files never do"
RECORD_START = re.compile(r"<(?:PubmedArticle|PubmedBookArticle|MedlineCitation)[\s>]")

_FIRST_AUTOMATED_DATE = date(2022, 4, 1)  # from then, NLM indexed all journals automatically
_RECORD_TAGS = ("MedlineCitation", "BookDocument", "DeleteCitation")
_DTD_YEAR = re.compile(r"<!DOCTYPE[^<>]*pubmed_([0-9]{2})[0-9]{4}\.dtd")
_PMID = re.compile(r"<PMID\b[^<>]*>\s*([1-9][0-9]{0,8})\s*<")
_KEYWORD_MARKUP = re.compile(r"<(?!/?Keyword)|</Keyword\s")
_KEYWORD_TEXT = re.compile(r">([^<]*)</Keyword>")
_find_elements = build_element_finder(
    *("PMID", "DateCompleted", "DateRevised", "Journal", "MedlineJournalInfo"),
    *("ArticleTitle", "VernacularTitle", "Abstract", "OtherAbstract", "PublicationTypeList"),
    *("ChemicalList", "SupplMeshList", "MeshHeadingList", "KeywordList"),
    # Listed so that the search skips their content, which is long or has other records' PMIDs.
    *("AuthorList", "GrantList", "CommentsCorrectionsList", "CommentsCorrections"),
)
_find_issue_elements = build_element_finder("Title", "Volume", "Issue", "PubDate")


def read_entries(member: ArchiveMember, mapper: FileMapper) -> Iterator[ParsedEntry]:
    head = member.head_text
    if "<!ENTITY" in head.partition("<PMID")[0]:
        raise member.build_error(ENTITIES_MESSAGE, code="xml_entities")
    # NLM added IndexingMethod in the 2019 baseline, so its absence means nothing in older files.
    dtd = _DTD_YEAR.search(head)
    reader = _RecordParser(has_method_attribute=dtd is not None and int(dtd[1]) >= 19)

    for number, (tag, xml) in enumerate(
        split_records(member, _RECORD_TAGS, find_root_tag(head)), 1
    ):
        try:
            if tag == "MedlineCitation":
                yield parse_leniently(reader.parse_record, xml)
            elif tag == "DeleteCitation":
                pmid_elements = parse_fragment(xml).iterchildren("PMID")
                yield from [
                    Withdrawal(fields.parse_pmid(pmid.text or ""), _get_version(pmid))
                    for pmid in pmid_elements
                ]
            else:
                raise InvalidRecordError("a book record, which cannot have MeSH headings")
        except InvalidRecordError as error:
            pmid = _PMID.search(xml.partition("<CommentsCorrections")[0])
            yield SkippedRecord(f"record {number}", str(error), int(pmid[1]) if pmid else None)


class _RecordParser:
    def __init__(self, has_method_attribute: bool) -> None:
        self.has_method_attribute = has_method_attribute
        self.attributes = ParseCache(_parse_method_and_status)
        self.versions = ParseCache(_parse_version)
        self.dates = ParseCache(_parse_date)
        self.issues = ParseCache(self._parse_issue)
        self.publication_dates = ParseCache(_parse_publication_date)
        self.journals = ParseCache(_parse_journal)
        self.types = ParseCache(_parse_publication_types)
        self.substances = ParseCache(_parse_substance)
        self.descriptors = ParseCache(_parse_descriptor)
        self.subheadings = ParseCache(self._parse_subheadings)
        self.qualifiers = ParseCache(_parse_qualifier)

    def parse_record(self, xml: str) -> Record:
        get_element = _find_elements(xml).get
        identifier = get_element("PMID", "")
        pmid = fields.parse_pmid(parse_inner_text(identifier))
        title = parse_inner_text(get_element("ArticleTitle", ""))
        original_title = parse_inner_text(get_element("VernacularTitle", ""))
        if title in fields.MISSING_TITLES:
            title = original_title or title
        full_name, volume, issue, year, month = self.issues[get_element("Journal", "<Journal/>")]
        short_name, journal_id = self.journals[get_element("MedlineJournalInfo", "<Info/>")]

        *mesh, rest = get_element("MeshHeadingList", "").split("</MeshHeading>")
        if "Name" in rest:
            raise InvalidRecordError("the XML is not well-formed (<MeshHeading> is never closed)")
        *chemicals, rest = get_element("ChemicalList", "").split("</Chemical>")
        if "Name" in rest:
            raise InvalidRecordError("the XML is not well-formed (<Chemical> is never closed)")
        others = get_element("SupplMeshList")
        terms = build_terms(
            self._parse_headings(mesh),
            list(map(self.substances.__getitem__, chemicals)),
            [_build_concept(name) for name in parse_fragment(others)] if others else (),
        )
        abstract = get_element("Abstract", "")
        abstract = abstract and _join_sections(parse_fragment(abstract))
        if not abstract and get_element("OtherAbstract"):
            abstract = _find_other_abstract(xml)
        completed = self.dates[get_element("DateCompleted", "<Date/>")]
        method, status = self.attributes[xml[: xml.find(">")]]
        if (
            not method
            and terms
            and self.has_method_attribute
            and status in ("MEDLINE", "OLDMEDLINE")
            and completed
            and completed < _FIRST_AUTOMATED_DATE
        ):
            method = "Manual"
        return Record(
            pmid=pmid,
            version=self.versions[identifier.partition(">")[0]],
            title=title,
            abstract=abstract,
            keywords=_parse_keywords(xml) if get_element("KeywordList") else (),
            original_title=original_title,
            journal=short_name or full_name,
            journal_id=journal_id,
            journal_title=full_name,
            volume=volume,
            issue=issue,
            year=year,
            month=month,
            completed=completed,
            revised=self.dates[get_element("DateRevised", "<Date/>")],
            publication_types=self.types[get_element("PublicationTypeList", "<List/>")],
            method=method,
            terms=terms,
        )

    def _parse_issue(self, xml: str) -> tuple[str, str, str, int | None, int | None]:
        get_element = _find_issue_elements(xml).get
        return (
            parse_inner_text(get_element("Title", "")),
            parse_inner_text(get_element("Volume", "")),
            parse_inner_text(get_element("Issue", "")),
            *self.publication_dates[get_element("PubDate", "<Date/>")],
        )

    def _parse_headings(self, elements: list[str]) -> list[Heading]:
        descriptors, headings = self.descriptors, []
        for xml in elements:
            descriptor, has_qualifiers, qualifiers = xml.partition("<QualifierName")
            each = descriptors[descriptor.rstrip()]
            if has_qualifiers:
                parts = self.subheadings[qualifiers]
                each = Heading(each.id, each.name, each.starred, parts, None, each.is_auto_mapped)
            headings.append(each)
        return headings

    def _parse_subheadings(self, xml: str) -> tuple[Subheading, ...]:
        qualifiers = xml.rstrip().split("<QualifierName")
        return merge_subheadings(list(map(self.qualifiers.__getitem__, qualifiers)))


def _parse_descriptor(xml: str) -> Heading:
    """Parse `xml`, the text of a MeshHeading element up to its first QualifierName."""
    names = parse_fragment(xml[xml.rfind("<MeshHeading") :] + "</MeshHeading>")
    if (
        len(names) != 1
        or xml.count("<DescriptorName") != 1
        or not (name := get_element_text(element := names[0]))
    ):
        raise InvalidRecordError("a MeshHeading does not have one DescriptorName")
    get_attribute = element.get
    return Heading(
        get_attribute("UI", ""),
        name,
        get_attribute("MajorTopicYN") == "Y",
        is_auto_mapped=get_attribute("AutoHM") == "Y",
    )


def _parse_qualifier(xml: str) -> Subheading:
    element = parse_fragment("<QualifierName" + xml)
    if not (name := normalize_subheading_name(get_element_text(element))):
        raise InvalidRecordError("a QualifierName is empty")
    return Subheading(name, element.get("MajorTopicYN") == "Y")


def _parse_substance(xml: str) -> Concept:
    start = xml.find("<NameOfSubstance")
    if start < 0:
        raise InvalidRecordError("a Chemical has no NameOfSubstance")
    return _build_concept(parse_fragment(xml[start:]))


def _build_concept(element: Element) -> Concept:
    return Concept(element.get("UI", ""), get_element_text(element))


def _parse_method_and_status(opening_tag: str) -> tuple[str, str]:
    element = parse_fragment(opening_tag + "/>")
    return fields.parse_method(element.get("IndexingMethod", "")), element.get("Status", "")


def _parse_version(opening_tag: str) -> int:
    return _get_version(parse_fragment(opening_tag + "/>"))


def _get_version(pmid: Element) -> int:
    version = pmid.get("Version", "")
    return int(version) if re.fullmatch("[1-9][0-9]?", version) else 1


def _parse_date(xml: str) -> date | None:
    return fields.parse_date(_join_date_parts(parse_fragment(xml)))


def _join_date_parts(element: Element) -> str:
    return " ".join([(part.text or "").strip() for part in element])


def _parse_publication_date(xml: str) -> tuple[int | None, int | None]:
    return fields.parse_publication_date(_join_date_parts(parse_fragment(xml)))


def _parse_journal(xml: str) -> tuple[str, str]:
    values = {part.tag: get_element_text(part) for part in parse_fragment(xml)}
    return values.get("MedlineTA", ""), values.get("NlmUniqueID", "")


def _parse_publication_types(xml: str) -> tuple[str, ...]:
    return tuple(map(get_element_text, parse_fragment(xml)))


def _parse_keywords(xml: str) -> tuple[str, ...]:
    """Return the keywords in the record `xml`, which has one KeywordList for each owner."""
    lists = xml[xml.find("<KeywordList") : xml.rfind("</KeywordList>")]
    if "&" in lists or "</Keyword>" not in lists or _KEYWORD_MARKUP.search(lists):
        elements = parse_fragment(f"<Lists>{lists}</KeywordList></Lists>").iter("Keyword")
        return fields.clean_keywords(map(get_element_text, elements))
    return fields.clean_keywords(_KEYWORD_TEXT.findall(lists))


def _find_other_abstract(xml: str) -> str:
    """Return the first English OtherAbstract in the record `xml`. The DTD's default is English."""
    abstracts = parse_fragment(xml).iterchildren("OtherAbstract")
    english = (each for each in abstracts if each.get("Language", "eng") == "eng")
    return next(filter(None, map(_join_sections, english)), "")


def _join_sections(abstract: Element) -> str:
    """Return the abstract's text, with section labels written as in MEDLINE text: "AIM: …"."""
    words = []
    for section in abstract:
        if section.tag == "AbstractText":
            if (label := section.get("Label")) and label != "UNLABELLED":
                words.append(normalize_whitespace(label) + ":")
            words.append(get_element_text(section))
    return " ".join(filter(None, words))
