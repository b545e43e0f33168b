"""Gathers the evidence for a batch of items, applies the rules, and stores the matches."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.core.skus import normalize_sku
from shelfsync.db.sql import encode_json_list
from shelfsync.model.supplier_items import ItemMatch, MatchMethod, MatchProblem, SupplierItem
from shelfsync.offers.matching import rules
from shelfsync.offers.matching.items import SupplierFeeds
from shelfsync.offers.matching.rules import Candidate, Decision, Evidence
from shelfsync.store import item_matches, reservations
from shelfsync.store.context import RunContext

# What items are compared by: "barcode" or "identity", and its value.
_GroupKey = tuple[str, str]


class MatchBatch:
    """Decides some items, together with the similar ones that have no variant in the shop either."""

    def __init__(
        self,
        run: RunContext,
        suppliers: Mapping[str, SupplierFeeds],
        items: Collection[SupplierItem],
        changed_items: Collection[SupplierItem],
        now: str,
    ) -> None:
        """Load what `items` depend on. `changed_items` have a new barcode or identity."""
        self._db = db = run.db
        self._config = run.config
        self._same_by = run.config.list_same_by_fields()
        self._suppliers = suppliers
        self._changed_items = changed_items
        self._now = now
        self._matches: dict[SupplierItem, ItemMatch] = {}
        self._add_matches(item_matches.list_matches_by_number(db, {item.number for item in items}))
        requested = [self._matches[item] for item in items if item in self._matches]
        barcodes = {match.barcode for match in requested if match.barcode}
        identities = {
            match.identity for match in requested if match.identity and "barcode" not in self._same_by
        }
        similar = self._add_matches(item_matches.list_matches_by_key(db, barcodes, identities))
        stored_skus = {match.sku for match in self._matches.values() if match.sku}
        self._variants_by_sku = item_matches.get_shop_variants_by_sku(db, stored_skus)
        unsettled = [match for match in similar if match.sku not in self._variants_by_sku and match.is_listed]
        self._due = {match.item: match for match in (*requested, *unsettled) if self._is_decidable(match)}
        self._old_matches = {item: replace(match) for item, match in self._due.items()}

        due = self._due.values()
        self._mapped_skus = {match.item: self._list_mapped_skus(match) for match in due}
        names = {match.number for match in due}.union(*filter(None, self._mapped_skus.values()))
        self._variants_by_sku |= item_matches.get_shop_variants_by_sku(db, names)
        self._variants_by_spelling = item_matches.get_shop_variants_by_normalized_sku(db, names)
        self._variants_by_barcode = item_matches.get_shop_variants_by_barcode(
            db, {match.barcode for match in due if match.barcode}
        )
        variant_lists = (*self._variants_by_spelling.values(), *self._variants_by_barcode.values())
        skus = {variant.sku for variants in variant_lists for variant in variants}
        self._variants_by_sku |= item_matches.get_shop_variants_by_sku(
            db, skus - self._variants_by_sku.keys()
        )
        self._add_matches(item_matches.list_matches_by_sku(db, {*skus, *stored_skus, *names}))
        self._add_matches(item_matches.list_matches_by_number(db, {match.number for match in unsettled}))

        self._matches_by_number: dict[str, list[ItemMatch]] = defaultdict(list)
        # These have only the items that are decided, so that none is evidence for itself.
        self._matches_by_sku: dict[str, list[ItemMatch]] = defaultdict(list)
        self._skus_by_group: dict[_GroupKey, dict[str, None]] = defaultdict(dict)
        for item, match in self._matches.items():
            if match.supplier in suppliers:
                self._matches_by_number[match.number].append(match)
                if item not in self._due:
                    self._index_match(match)
        self._vacated_skus: dict[str, dict[tuple[str, str], list[str]]] = {}

    def _add_matches(self, matches: Iterable[ItemMatch]) -> list[ItemMatch]:
        return [self._matches.setdefault(match.item, match) for match in matches]

    def _is_decidable(self, match: ItemMatch) -> bool:
        """Return whether the item is of a matched supplier, and has not left its stock feeds."""
        supplier = self._suppliers.get(match.supplier)
        return supplier is not None and supplier.settings.is_matched and not match.gone_at

    def _list_mapped_skus(self, match: ItemMatch) -> list[str] | None:
        skus = self._suppliers[match.supplier].list_mapped_skus(match.number, match.written_number)
        return [get_barcode_key(sku) or sku for sku in skus] if skus and self._is_barcode_shop() else skus

    def _is_barcode_shop(self) -> bool:
        return self._config.shop.match_by == "barcode"

    def _index_match(self, match: ItemMatch) -> None:
        if match.sku and (match.is_listed or match.sku in self._variants_by_sku):
            self._matches_by_sku[match.sku].append(match)
            for key in _list_group_keys(match):
                self._skus_by_group[key][match.sku] = None

    def decide_items(self) -> set[str]:
        """Decide and store the matches. Return the SKUs that have gained or lost an item."""
        remaining = []
        # The items that are in the shop go first, as the others may join their variants.
        for match in sorted(self._due.values(), key=lambda match: match.sku not in self._variants_by_sku):
            if decision := rules.decide_by_number(match, self._build_evidence(match)):
                self._apply_decision(match, decision)
            else:
                remaining.append(match)
        identities_by_barcode: dict[str | None, set[str]] = defaultdict(set)
        for match in remaining if self._same_by else ():
            if match.barcode in self._variants_by_barcode and not rules.has_known_variant(
                match, self._build_evidence(match)
            ):
                identities_by_barcode[match.barcode].add(match.identity)
        for match in remaining:
            has_competing_items = len(identities_by_barcode.get(match.barcode, ())) > 1
            self._apply_decision(match, self._decide_match(match, has_competing_items))
        if self._config.offers is None:
            self._hold_second_items()
        changed_matches = []
        skus: set[str] = set()
        for item, match in self._due.items():
            old_match = self._old_matches[item]
            self._move_item(match, old_match)
            if match != old_match:
                changed_matches.append(match)
                skus.update(filter(None, (match.sku, old_match.sku)))
        item_matches.save_matches(self._db, changed_matches)
        return skus

    def _decide_match(self, match: ItemMatch, has_competing_items: bool) -> Decision:
        decision = rules.decide_match(
            match, self._build_evidence(match), has_competing_items=has_competing_items
        )
        if decision.method == MatchMethod.NEW and self._is_barcode_shop():
            return (
                Decision(match.barcode, MatchMethod.NEW)
                if match.barcode
                else Decision(problem=MatchProblem.INCOMPLETE)
            )
        return decision

    def _apply_decision(self, match: ItemMatch, decision: Decision) -> None:
        match.sku, match.method, match.problem = decision.sku, decision.method, decision.problem
        if (
            match.method in (MatchMethod.BARCODE, MatchMethod.SAME_BY)
            and match.sku not in self._variants_by_sku
        ):
            # The variant is still to be created, so the item is as new as the one that it has joined.
            match.method = MatchMethod.NEW
        match.candidates = encode_json_list(decision.candidates) if decision.candidates else None
        self._index_match(match)

    def _build_evidence(self, match: ItemMatch) -> Evidence:
        item, methods = match.item, self._suppliers[match.supplier].settings.methods
        mapped_skus = self._mapped_skus[item]
        similar = [
            Candidate(variant.sku, variant, self._matches_by_sku.get(variant.sku, ()))
            for variant in self._variants_by_barcode.get(match.barcode or "", ())
        ]
        skus = {sku: None for key in _list_group_keys(match) for sku in self._skus_by_group.get(key, ())}
        shop_skus = {candidate.sku for candidate in similar}
        similar += [self._build_candidate(sku) for sku in skus if sku not in shop_skus]
        return Evidence(
            methods,
            self._same_by,
            is_in_shop=match.sku in self._variants_by_sku,
            has_changed=item in self._changed_items,
            mapped=None if mapped_skus is None else self._list_map_targets(mapped_skus),
            by_number=self._find_variants(match.number) if MatchMethod.SKU in methods else (),
            same_number_matches=[
                other
                for other in self._matches_by_number[match.number]
                if other is not match and other.is_listed
            ],
            similar=similar,
            vacated_skus=() if match.barcode else self._list_vacated_skus(match),
            prefers_number=not self._suppliers[match.supplier].settings.is_configured,
        )

    def _list_map_targets(self, skus: Sequence[str]) -> list[Candidate]:
        return [
            candidate
            for sku in skus
            for candidate in self._find_variants(sku) or [self._build_candidate(sku)]
        ]

    def _build_candidate(self, sku: str) -> Candidate:
        return Candidate(sku, self._variants_by_sku.get(sku), self._matches_by_sku.get(sku, ()))

    def _find_variants(self, sku: str) -> list[Candidate]:
        """Return the variant that has `sku`, or else those that have it in another spelling."""
        if sku in self._variants_by_sku:
            return [self._build_candidate(sku)]
        variants = {
            variant.sku: variant for variant in self._variants_by_spelling.get(normalize_sku(sku), ())
        }
        return list(map(self._build_candidate, variants))

    def _list_vacated_skus(self, match: ItemMatch) -> Sequence[str]:
        if not (match.signature and match.listed_at):
            return ()
        if match.listed_at not in self._vacated_skus:
            skus_by_signature = self._vacated_skus[match.listed_at] = defaultdict(list)
            removed_matches = item_matches.list_matches_gone_at(self._db, match.listed_at)
            shop_skus = item_matches.get_shop_variants_by_sku(
                self._db, {other.sku or "" for other in removed_matches}
            )
            for other in removed_matches:
                if other.sku in shop_skus:
                    skus_by_signature[other.supplier, other.signature].append(other.sku)
        return self._vacated_skus[match.listed_at].get((match.supplier, match.signature), ())

    def _hold_second_items(self) -> None:
        """Hold the items that share a variant with another of their supplier, unless they had it first."""
        for sku, matches in self._matches_by_sku.items():
            listed = [match for match in matches if match.is_listed]
            for supplier in {match.supplier for match in listed} if len(listed) > 1 else ():
                competitors = [match for match in listed if match.supplier == supplier]
                owners = [
                    match
                    for match in competitors
                    if self._old_matches.get(match.item, match).sku == sku or match.number == sku
                ]
                for match in competitors:
                    if len(competitors) > 1 and match.item in self._due and owners != [match]:
                        # An item that has lost the variant is decided again, as it may get another.
                        problem = MatchProblem.MOVING if match in owners else MatchProblem.SECOND_ITEM
                        match.sku, match.method, match.problem = None, None, problem
                        match.candidates = encode_json_list([sku])

    def _move_item(self, match: ItemMatch, old_match: ItemMatch) -> None:
        """Let an item change its variant only once it is off sale there, and then with its reservations."""
        if old_match.sku in self._variants_by_sku and old_match.sku != match.sku:
            match.former_sku, match.left_at = old_match.sku, self._now
        if not (match.sku and match.former_sku):
            return
        if match.sku != match.former_sku:
            feed_names = self._suppliers[match.supplier].stock_feed_names
            if self._is_on_sale(match, match.former_sku, feed_names):
                match.candidates = encode_json_list([match.sku])
                match.sku, match.method, match.problem = None, None, MatchProblem.MOVING
                return
            for feed_name in feed_names:
                new_number = match.number if self._config.offers else ""
                reservations.copy_reservations(
                    self._db,
                    (match.former_sku, feed_name, match.number),
                    (match.sku, new_number),
                    match.left_at or self._now,
                )
            match.former_numbers = None
        match.former_sku = match.left_at = None

    def _is_on_sale(self, match: ItemMatch, sku: str, feed_names: Collection[str]) -> bool:
        # A level that names no item belongs to whichever item the supplier has there now.
        has_successor = any(
            other.is_listed and other.supplier == match.supplier and other.number != match.number
            for other in item_matches.list_matches_by_sku(self._db, [sku])
        )
        numbers = [match.number] if has_successor else [match.number, ""]
        return item_matches.is_item_on_sale(self._db, sku, feed_names, numbers)


def _list_group_keys(match: ItemMatch) -> list[_GroupKey]:
    keys = [("barcode", match.barcode or ""), ("identity", match.identity)]
    return [key for key in keys if key[1]]
