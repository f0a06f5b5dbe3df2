"""The two papers that pages and reports credit in a footnote."""

from enum import StrEnum


class Paper(StrEnum):
    ROY = "roy"
    NEVEOL = "neveol"


REFERENCES = {
    Paper.ROY: (
        "Susan Roy, “Assessment of MTIFL Indexing Evaluation Methods”, "
        "U.S. National Library of Medicine, 2012"
    ),
    Paper.NEVEOL: (
        "Aurélie Névéol, James G. Mork and Alan R. Aronson, “Automatic Indexing of Specialized "
        "Documents: Using Generic vs. Domain-Specific Document Representations”, 2007"
    ),
}
