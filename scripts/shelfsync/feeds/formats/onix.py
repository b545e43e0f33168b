"""Presents ONIX for Books 2.1 and 3 as a table with predefined columns.

The two-digit literals are values from the ONIX code lists. Where a lookup has several paths, they cover
both versions, in order of preference.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import chain

from msgspec import json

from shelfsync.feeds.columns import list_missing_columns
from shelfsync.feeds.formats.onix_codes import DIGITAL_FORMS
from shelfsync.feeds.formats.onix_supply import iter_supplies, read_product_terms
from shelfsync.feeds.formats.onix_tags import REFERENCE_NAME_BY_SHORT_TAG
from shelfsync.feeds.formats.paths import Node, find_first_text, find_nodes, get_node_text
from shelfsync.feeds.formats.supply import DERIVED_COLUMNS, SUPPLY_COLUMN, TERMS_COLUMN, normalize_amount
from shelfsync.feeds.formats.table import FeedRecord, UpdateNotice
from shelfsync.feeds.formats.tree import TreeTable
from shelfsync.feeds.formats.xml_document import XmlDocument

# An ONIX 3 update contains only the changed blocks. In 2.1, their elements are children of the product.
_COLUMNS_BY_BLOCK = {
    "DescriptiveDetail": (
        *("title", "subtitle", "author", "contributors", "language"),
        *("warengruppe", "subject", "form", "weight"),
    ),
    "CollateralDetail": ("description", "image"),
    "PublishingDetail": ("publisher", TERMS_COLUMN),
    "ProductSupply": (SUPPLY_COLUMN, "availability"),
}
ONIX_COLUMNS = tuple(dict.fromkeys(chain(["isbn"], *_COLUMNS_BY_BLOCK.values(), DERIVED_COLUMNS)))

_DELETE_NOTIFICATION = "05"
_BLOCK_UPDATE_NOTIFICATION = "04"
_SUPPLY_UPDATE_NOTIFICATIONS = ("12", "13", "14")
_TEST_NOTIFICATIONS = ("88", "89")
_AUTHOR_ROLES = {"A01", "A02"}
_EDITOR_ROLES = {"B01"}

# ISBN-13, GTIN-13, then ISBN-10.
_ISBN_PATHS = (
    *(f"ProductIdentifier[ProductIDType='{code}']/IDValue" for code in ("15", "03", "02")),
    "EAN13",
    "ISBN",
)
_DESCRIPTION_PATHS = (
    *(f"TextContent[TextType='{code}']/Text" for code in ("03", "02", "05")),
    *(f"OtherText[TextTypeCode='{code}']/Text" for code in ("01", "03", "02", "18")),
    "MainDescription",
)
_COVER_PATHS = (
    "SupportingResource[ResourceContentType='01']/ResourceVersion/ResourceLink",
    *(f"MediaFile[MediaFileTypeCode='{code}']/MediaFileLink" for code in ("04", "06", "07")),
)
_PUBLISHER_PATHS = (
    "Publisher[PublishingRole='01']/PublisherName",
    "PublisherName",
    "Publisher/PublisherName",
    "Imprint/ImprintName",
    "ImprintName",
)
_WARENGRUPPE_PATHS = (
    "MainSubject[MainSubjectSchemeIdentifier='26']/SubjectCode",
    "Subject[SubjectSchemeIdentifier='26'][MainSubject]/SubjectCode",
    "Subject[SubjectSchemeIdentifier='26']/SubjectCode",
)
_SUBJECT_PATHS = ("MainSubject/SubjectHeadingText", "Subject[MainSubject]/SubjectHeadingText")


def is_onix_document(document: XmlDocument) -> bool:
    """Return whether the root element is an ONIX message, in reference or short tags."""
    return document.root_name.lower() == "onixmessage"


class OnixTable(TreeTable):
    """One record for each `Product`.

    Each of `column_paths` that is not in `ONIX_COLUMNS` is a path from the product, in reference names.
    """

    is_onix = True

    def __init__(self, document: XmlDocument, column_paths: Sequence[str], *, has_only_changes: bool) -> None:
        document.set_tag_aliases(REFERENCE_NAME_BY_SHORT_TAG)
        ((root_name, message),) = document.sample[0].items()
        super().__init__(document, (root_name, "Product"), list_missing_columns(column_paths, ONIX_COLUMNS))
        self._has_only_changes = has_only_changes
        self.headers = [*ONIX_COLUMNS, *self._column_paths]
        self.selector_settings = {}
        self._message_header: Node = next(iter(find_nodes(message, "Header")), {})
        self._partial_notifications = set(_SUPPLY_UPDATE_NOTIFICATIONS)
        if find_first_text(message, "@release").startswith("3"):
            self._partial_notifications.add(_BLOCK_UPDATE_NOTIFICATION)

    def list_found_headers(self) -> list[str]:
        """Return the predefined columns, and the custom paths that have occurred so far."""
        return [*ONIX_COLUMNS, *self._list_found_column_paths()]

    def _read_extra_cells(self, node: Node) -> dict[str, str]:
        return {}

    def _build_record(self, line_number: int, lineage: list[Node]) -> FeedRecord:
        product = lineage[-1]
        notification_type = find_first_text(product, "NotificationType")
        is_deletion = notification_type == _DELETE_NOTIFICATION
        if notification_type in _TEST_NOTIFICATIONS or (is_deletion and not self._has_only_changes):
            # The loader ignores a blank record.
            return FeedRecord(line_number, [""] * len(self.headers))
        blocks = {name: next(iter(find_nodes(product, name)), product) for name in _COLUMNS_BY_BLOCK}
        supplies = list(iter_supplies(product, self._message_header))
        cells = {
            "isbn": find_first_text(product, *_ISBN_PATHS).replace("-", ""),
            **self._read_descriptive_cells(blocks["DescriptiveDetail"]),
            "description": find_first_text(blocks["CollateralDetail"], *_DESCRIPTION_PATHS),
            "image": _join_lines(find_first_text(blocks["CollateralDetail"], *_COVER_PATHS)),
            "publisher": find_first_text(blocks["PublishingDetail"], *_PUBLISHER_PATHS),
            SUPPLY_COLUMN: json.encode(supplies).decode(),
            TERMS_COLUMN: json.encode(read_product_terms(blocks["PublishingDetail"]))
            .decode()
            .removeprefix("{}"),
            # Only filters see this value. `FeedRow` uses that of the supplier whose price it selects.
            "availability": supplies[0].availability if supplies else "",
            **dict(zip(self._column_paths, self._read_cells(lineage), strict=True)),
        }
        self.digital_product_count += any(fnmatchcase(cells["form"], form) for form in DIGITAL_FORMS)
        notice = None
        if notification_type in self._partial_notifications:
            markets = [
                find_first_text(node, "MarketReference") for node in find_nodes(product, "ProductSupply")
            ]
            omitted_columns = self._list_omitted_columns(product, cells)
            notice = UpdateNotice("update", omitted_columns, markets if all(markets) else ())
        elif self._has_only_changes:
            notice = UpdateNotice("delete" if is_deletion else "update")
        return FeedRecord(line_number, [cells.get(header, "") for header in self.headers], notice=notice)

    def _list_omitted_columns(self, product: Node, cells: dict[str, str]) -> list[str]:
        """Return the columns that a partial update does not provide."""
        present_blocks = set(product)
        if "SupplyDetail" in product:
            present_blocks.add("ProductSupply")
        omitted_columns = [
            column
            for block, columns in _COLUMNS_BY_BLOCK.items()
            if block not in present_blocks
            for column in columns
        ]
        return omitted_columns + [path for path in self._column_paths if not cells[path]]

    def _read_descriptive_cells(self, detail: Node) -> dict[str, str]:
        title, subtitle = _read_title_and_subtitle(detail)
        contributors = sorted(
            find_nodes(detail, "Contributor"),
            key=lambda contributor: find_first_text(contributor, "SequenceNumber").zfill(4),
        )
        author = _join_names_with_role(contributors, _AUTHOR_ROLES)
        language = find_first_text(detail, "Language[LanguageRole='01']/LanguageCode", "LanguageOfText")
        return {
            "title": title,
            "subtitle": subtitle,
            "author": author or _join_names_with_role(contributors, _EDITOR_ROLES),
            "contributors": _join_names(contributors),
            "language": language or find_first_text(self._message_header, "DefaultLanguageOfText"),
            "warengruppe": find_first_text(detail, *_WARENGRUPPE_PATHS),
            "subject": find_first_text(detail, *_SUBJECT_PATHS),
            "form": find_first_text(detail, "ProductForm"),
            "weight": _read_weight(detail),
        }


def _read_title_and_subtitle(detail: Node) -> tuple[str, str]:
    """Return the title and subtitle of the product itself, not those of its series."""
    titles = [*find_nodes(detail, "TitleDetail"), *find_nodes(detail, "Title")]
    # Prefer the distinctive title, type 01.
    title = min(titles, key=lambda node: find_first_text(node, "TitleType") != "01", default=detail)
    elements = find_nodes(title, "TitleElement")
    product_element = next(iter(find_nodes(title, "TitleElement[TitleElementLevel='01']") or elements), title)
    text = _read_title_text(product_element)
    if not text:
        # A volume may have only its series' title and a number.
        text = " ".join([*map(_read_title_text, elements), find_first_text(product_element, "PartNumber")])
    return " ".join(text.split()), find_first_text(product_element, "Subtitle")


def _read_title_text(title: Node) -> str:
    text = find_first_text(title, "TitleText", "DistinctiveTitle")
    if text:
        return text
    prefix = find_first_text(title, "TitlePrefix")
    separator = "" if prefix.endswith(("'", "’")) else " "
    return f"{prefix}{separator}{find_first_text(title, 'TitleWithoutPrefix')}".strip()


def _join_names_with_role(contributors: list[Node], roles: set[str]) -> str:
    return _join_names(
        [node for node in contributors if roles.intersection(_join_words(node, "ContributorRole").split())]
    )


def _join_names(contributors: list[Node]) -> str:
    return "; ".join(filter(None, map(_read_contributor_name, contributors)))


def _read_contributor_name(contributor: Node) -> str:
    parts = (find_first_text(contributor, tag) for tag in ("NamesBeforeKey", "PrefixToKey", "KeyNames"))
    return (
        find_first_text(contributor, "PersonName")
        or " ".join(filter(None, parts))
        or find_first_text(contributor, "PersonNameInverted", "CorporateName")
    )


def _read_weight(detail: Node) -> str:
    """Return the weight with its unit, or "" if there is none."""
    measures = find_nodes(detail, "Measure[MeasureType='08']")
    measures = measures or find_nodes(detail, "Measure[MeasureTypeCode='08']")
    if not measures:
        return ""
    amount = normalize_amount(find_first_text(measures[0], "Measurement"))
    return f"{amount} {find_first_text(measures[0], 'MeasureUnitCode')}" if amount else ""


def _join_lines(text: str) -> str:
    return "".join(map(str.strip, text.split("\n")))


def _join_words(node: Node, path: str) -> str:
    """Return the words of all nodes at `path`, separated by single spaces."""
    return " ".join(word for match in find_nodes(node, path) for word in get_node_text(match).split())
