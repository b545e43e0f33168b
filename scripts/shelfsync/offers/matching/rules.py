"""Decides which variant a supplier item belongs to, and which items it replaces. The functions do no I/O."""

import base64
import hashlib
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from shelfsync.core.hashing import encode_canonical_json
from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.model.supplier_items import ItemMatch, MatchMethod, MatchProblem, ShopVariant

GENERATED_SKU_PREFIX = "SYN-"
# 60 bits, so that a million variants collide with a probability of under one in a million.
_GENERATED_SKU_LENGTH = 12


class Decision(NamedTuple):
    """An item's SKU and how it was found, or why the item is held."""

    sku: str | None = None
    method: str | None = None
    problem: MatchProblem | None = None
    candidates: Sequence[str] = ()


class Candidate(NamedTuple):
    """A variant that exists or is to be created, and the other items that are matched to it."""

    sku: str
    # None if it is not in the shop yet.
    variant: ShopVariant | None
    matches: Sequence[ItemMatch]


class Evidence(NamedTuple):
    """What the settings, the shop and the other items say of one item."""

    # The supplier's `match_by`, and `offers.same_by`.
    methods: Sequence[str]
    same_by: Collection[str] = ()
    # Whether the item's stored SKU is in the shop, and whether its barcode or identity has changed.
    is_in_shop: bool = False
    has_changed: bool = False
    # The item's entries in the `sku_map`, or None if that is unreadable.
    mapped: Sequence[Candidate] | None = ()
    # The variants whose SKU is the item's number, and the other suppliers' items with that number.
    by_number: Sequence[Candidate] = ()
    same_number_matches: Sequence[ItemMatch] = ()
    # The variants with the item's barcode or identity.
    similar: Sequence[Candidate] = ()
    # The SKUs of the items with its signature that left when it arrived.
    vacated_skus: Sequence[str] = ()
    # Whether a new variant gets the item's number as its SKU, unless that means another article.
    prefers_number: bool = False


class _Similarity(Enum):
    SAME = auto()
    DIFFERENT = auto()
    UNKNOWN = auto()


def generate_sku(match: ItemMatch, methods: Collection[str]) -> str:
    """Return the SKU of a new variant. It depends on the item alone, so a lost database gives it again."""
    key = [match.supplier, match.number]
    if match.identity:
        key = [match.identity]
    elif match.barcode and MatchMethod.BARCODE in methods:
        key = [match.barcode]
    digest = hashlib.blake2b(encode_canonical_json(key), digest_size=10).digest()
    return GENERATED_SKU_PREFIX + base64.b32hexencode(digest).decode()[:_GENERATED_SKU_LENGTH]


def decide_by_number(match: ItemMatch, evidence: Evidence) -> Decision | None:
    """Return the decision that needs no comparison with the other new items, if there is one."""
    methods = evidence.methods
    is_stored = evidence.is_in_shop and not evidence.has_changed
    if evidence.mapped is None:
        return (
            Decision(match.sku, match.method) if match.sku else Decision(problem=MatchProblem.MAP_UNREADABLE)
        )
    if is_stored and evidence.mapped and match.method not in methods[: methods.index(MatchMethod.SKU_MAP)]:
        return _decide_by_map(evidence)
    is_method_removed = match.method in (MatchMethod.SKU, MatchMethod.BARCODE) and match.method not in methods
    if is_stored and match.method != MatchMethod.SKU_MAP and not is_method_removed:
        return Decision(match.sku, match.method)
    for method in methods:
        if method == MatchMethod.BARCODE and evidence.similar:
            break
        decision = _try_number_method(method, match, evidence)
        if decision and decision.sku:
            return decision
        if decision:
            break
    return None


def decide_match(match: ItemMatch, evidence: Evidence, *, has_competing_items: bool = False) -> Decision:
    """Return the decision for an item that `decide_by_number` has left.

    `has_competing_items` means that a new item with this barcode and another identity has no variant either.
    """
    first_hold = None
    for method in (*evidence.methods, MatchMethod.SAME_BY, MatchMethod.RENUMBERED):
        if method in (MatchMethod.BARCODE, MatchMethod.SAME_BY):
            decision = _decide_by_values(method, match, evidence, has_competing_items)
        elif method == MatchMethod.RENUMBERED:
            decision = _decide_by_predecessor(match, evidence)
        else:
            decision = _try_number_method(method, match, evidence)
        if decision is None:
            continue
        if decision.problem == MatchProblem.MAP_CONFLICT:
            return first_hold or decision
        # A later method may choose among the candidates of an earlier one, or get past a foreign SKU.
        if decision.sku and (
            first_hold is None
            or first_hold.problem == MatchProblem.SKU_CONFLICT
            or (decision.sku in first_hold.candidates and method != MatchMethod.SAME_BY)
        ):
            return decision
        first_hold = first_hold or decision
    if first_hold:
        return first_hold
    if match.barcode is None:
        return Decision(problem=MatchProblem.INCOMPLETE)
    is_number_taken = evidence.by_number or any(
        other.barcode != match.barcode for other in evidence.same_number_matches
    )
    if evidence.prefers_number and not is_number_taken:
        return Decision(match.number, MatchMethod.NEW)
    return Decision(generate_sku(match, evidence.methods), MatchMethod.NEW)


def has_known_variant(match: ItemMatch, evidence: Evidence) -> bool:
    """Return whether a similar variant is known to be the same as the item."""
    return any(
        _compare_candidate(match, candidate, evidence.same_by) is _Similarity.SAME
        for candidate in evidence.similar
    )


def _try_number_method(method: str, match: ItemMatch, evidence: Evidence) -> Decision | None:
    if method == MatchMethod.SKU_MAP and evidence.mapped:
        return _decide_by_map(evidence)
    if method == MatchMethod.SKU and evidence.by_number:
        return _decide_by_sku(match, evidence)
    return None


def _decide_by_map(evidence: Evidence) -> Decision:
    """Follow the `sku_map`, unless it has two SKUs for the item."""
    assert evidence.mapped
    target = evidence.mapped[0]
    skus = [candidate.sku for candidate in evidence.mapped]
    if len(skus) > 1:
        return Decision(problem=MatchProblem.MAP_CONFLICT, candidates=skus)
    return Decision(target.sku, MatchMethod.SKU_MAP)


def _decide_by_sku(match: ItemMatch, evidence: Evidence) -> Decision | None:
    """Match the variant whose SKU is the item's number, unless that number means another article there."""
    if len(evidence.by_number) > 1:
        return _build_hold_decision(MatchProblem.AMBIGUOUS, evidence.by_number)
    (candidate,) = evidence.by_number
    has_other_items = any(other.is_listed for other in candidate.matches)
    if candidate.sku == match.sku and not has_other_items:
        # The variant follows its only item, and the marks guard a change of identity.
        return Decision(candidate.sku, MatchMethod.SKU)
    barcode = _get_shop_barcode(candidate)
    if barcode and match.barcode:
        if barcode == match.barcode:
            is_different = (
                has_other_items
                and _compare_candidate(match, candidate, evidence.same_by) is _Similarity.DIFFERENT
            )
            return None if is_different else Decision(candidate.sku, MatchMethod.SKU)
        is_foreign = candidate.matches or any(
            other.barcode == barcode for other in evidence.same_number_matches
        )
        return None if is_foreign else _build_hold_decision(MatchProblem.SKU_CONFLICT, [candidate])
    if match.barcode is None:
        return Decision(problem=MatchProblem.INCOMPLETE)
    competitors = [other for other in evidence.same_number_matches if other.barcode != match.barcode]
    if evidence.same_by and competitors:
        is_foreign = any(
            other.sku == candidate.sku or (barcode and other.barcode == barcode) for other in competitors
        )
        return None if is_foreign else _build_hold_decision(MatchProblem.SKU_CONFLICT, [candidate])
    return Decision(candidate.sku, MatchMethod.SKU)


def _decide_by_values(
    method: str, match: ItemMatch, evidence: Evidence, has_competing_items: bool
) -> Decision | None:
    """Match the one similar variant that is the same as the item."""
    if not (match.barcode if method == MatchMethod.BARCODE else match.identity):
        return None
    candidates_by_similarity: dict[_Similarity, list[Candidate]] = {}
    own_sku = generate_sku(match, evidence.methods)
    for candidate in evidence.similar:
        if candidate.sku == own_sku:
            return Decision(own_sku, method)
        candidates_by_similarity.setdefault(
            _compare_candidate(match, candidate, evidence.same_by), []
        ).append(candidate)
    if candidates := candidates_by_similarity.get(_Similarity.SAME):
        return _choose_candidate(method, match, candidates)
    candidates = candidates_by_similarity.get(_Similarity.UNKNOWN)
    if not candidates:
        return None
    if method == MatchMethod.BARCODE and not has_competing_items:
        return _choose_candidate(method, match, candidates)
    return _build_hold_decision(MatchProblem.UNKNOWN_CONDITION, candidates)


def _compare_candidate(match: ItemMatch, candidate: Candidate, same_by: Collection[str]) -> _Similarity:
    """Compare an item with a similar variant: by that variant's items, or else by what the shop shows."""
    if not same_by:
        return _Similarity.SAME
    identified = [other for other in candidate.matches if other.identity]
    if identified:
        latest = max(identified, key=lambda other: (other.is_listed, other.gone_at or ""))
        return _Similarity.SAME if latest.identity == match.identity else _Similarity.DIFFERENT
    condition = candidate.variant and candidate.variant.condition
    if "condition" in same_by and condition and condition != match.condition:
        return _Similarity.DIFFERENT
    if set(same_by) <= ({"barcode", "condition"} if condition else {"barcode"}):
        return _Similarity.SAME
    # A generated SKU that is not the item's own was generated for other values.
    return _Similarity.DIFFERENT if candidate.sku.startswith(GENERATED_SKU_PREFIX) else _Similarity.UNKNOWN


def _choose_candidate(method: str, match: ItemMatch, candidates: Sequence[Candidate]) -> Decision:
    """Return the only candidate that the item or its predecessor had, or with its barcode or condition."""
    predecessors = [(candidate, _list_predecessors(match, candidate)) for candidate in candidates]
    for preferred in (
        candidates,
        [candidate for candidate in candidates if candidate.sku in (match.sku, match.former_sku)],
        [candidate for candidate, others in predecessors if others],
        [
            candidate
            for candidate, others in predecessors
            if any(other.signature == match.signature for other in others)
        ],
        [candidate for candidate in candidates if _get_shop_barcode(candidate) == match.barcode],
        [candidate for candidate in candidates if _may_have_condition(candidate, match.condition)],
    ):
        # Variants that share a SKU are reported by the link, and those without one cannot be told apart.
        skus = {candidate.sku for candidate in preferred}
        if len(skus) == 1:
            sku = skus.pop()
            return Decision(sku, method) if sku else Decision(problem=MatchProblem.VARIANT_WITHOUT_SKU)
    return _build_hold_decision(MatchProblem.AMBIGUOUS, candidates)


def _get_shop_barcode(candidate: Candidate) -> str:
    return get_barcode_key((candidate.variant and candidate.variant.barcode) or "")


def _may_have_condition(candidate: Candidate, condition: str) -> bool:
    return not (condition and candidate.variant) or candidate.variant.condition in (None, condition)


def _list_predecessors(match: ItemMatch, candidate: Candidate) -> list[ItemMatch]:
    """Return the candidate's items that are like `match`, and that its supplier dropped as it arrived."""
    return [
        other
        for other in candidate.matches
        if (other.supplier, other.barcode, other.condition)
        == (match.supplier, match.barcode, match.condition)
        and other.gone_at
        and (other.gone_at == match.listed_at or other.signature == match.signature)
    ]


def _decide_by_predecessor(match: ItemMatch, evidence: Evidence) -> Decision | None:
    """Give a renumbered item its variant. Without a barcode, it could as well be another size."""
    if not match.barcode:
        skus = evidence.vacated_skus
        return Decision(problem=MatchProblem.POSSIBLY_RENUMBERED, candidates=skus) if skus else None
    candidates = [candidate for candidate in evidence.similar if _list_predecessors(match, candidate)]
    return _choose_candidate(MatchMethod.RENUMBERED, match, candidates) if candidates else None


def _build_hold_decision(problem: MatchProblem, candidates: Sequence[Candidate]) -> Decision:
    return Decision(problem=problem, candidates=sorted({candidate.sku for candidate in candidates} - {""}))


def find_former_numbers(
    matches: Sequence[ItemMatch], added_numbers: Collection[str], recent_cutoff: str
) -> Mapping[str, list[str]]:
    """Return the numbers that each of `added_numbers` may have replaced.

    These are the items with its signature that left since `recent_cutoff`, or else all that left as it
    arrived. An item that returns under its own number replaces only the latter, and those that replaced it.
    `matches` share a supplier and a variant.
    """
    removed_matches = [match for match in matches if match.gone_at]
    if not removed_matches:
        return {
            match.number: match.list_former_numbers() for match in matches if match.number in added_numbers
        }
    added_matches = [match for match in matches if match.number in added_numbers]
    duplicates_by_number = {
        match.number: [
            other
            for other in removed_matches
            if match.signature
            and other.signature == match.signature
            and (other.gone_at == match.listed_at or match.former_numbers is None)
            and (other.gone_at or "") > recent_cutoff
        ]
        for match in added_matches
    }
    duplicate_numbers = {other.number for duplicates in duplicates_by_number.values() for other in duplicates}
    known_numbers = {match.number for match in matches}
    former_numbers = {}
    for match in added_matches:
        predecessors = duplicates_by_number[match.number] or [
            other
            for other in removed_matches
            if other.gone_at == match.listed_at and other.number not in duplicate_numbers
        ]
        predecessors = predecessors + [
            other for other in matches if other.gone_at and match.number in other.list_former_numbers()
        ]
        numbers = set(match.list_former_numbers())
        for other in predecessors:
            numbers.update([other.number, *other.list_former_numbers()])
        former_numbers[match.number] = sorted((numbers & known_numbers) - {match.number})
    return former_numbers
