"""Collection assignment from the feed to the sandbox shop, with the sandbox's keyword model as the LLM."""

import json

import pytest

from support.harness import GROSS_PRICES_TOML

FEED_FIELDS = "sku quantity price title barcode language"
ISBN = "9783161484100"


def write_config(harness, extra_toml="", choices=("Krimi", "kochen"), fields=FEED_FIELDS):
    harness.write_config(
        fields, f"{GROSS_PRICES_TOML}[collections]\nchoices = {list(choices)!r}\n{extra_toml}"
    )


def write_api_key(harness, api_key):
    sandbox = harness.sandbox
    harness.write_env_file(**sandbox.env, OPENAI_API_KEY=api_key, OPENAI_BASE_URL=f"{sandbox.url}/v1")


def set_up_shop(harness, extra_toml=""):
    """Create and configure the collections. Return a list that records each user message to the LLM."""
    for title in ("Krimi", "Kochen", "English Books"):
        harness.shop.add_collection(title)
    write_api_key(harness, "sandbox")
    write_config(harness, extra_toml)
    llm_messages = []

    def record_message(request):
        if request.path.endswith("completions"):
            llm_messages.append(json.loads(request.body)["messages"][-1]["content"])

    harness.sandbox.before_request.append(record_message)
    return llm_messages


def sync_collections(harness):
    """Run only the steps that assign existing products."""
    for command in ("fetch-feeds", "load-feeds", "mark-collections", "apply-collections"):
        harness(command)


def get_collections_by_sku(harness):
    return {sku: harness.shop.get_collection_titles(sku) for sku in harness.shop.get_available_by_sku()}


def test_rules_take_precedence_and_each_work_is_sent_to_the_llm_once(harness_both_behaviours):
    harness = harness_both_behaviours
    rule_toml = '[[collections.rules]]\nlanguage_not = "de"\ncollections = ["English Books"]'
    llm_messages = set_up_shop(harness, rule_toml)
    harness.write_feed(
        f"A;1;5;Ein Krimi;{ISBN};de",
        f"A2;1;4;Ein Krimi;{ISBN};de",
        "B;1;5;Kochen im Herbst;;de",
        "C;1;5;A Krimi;;en",
        "D;1;5;Gedichte;;",
    )
    harness.run_pipelines("products")
    assert get_collections_by_sku(harness) == {
        "A": {"Krimi"},
        "A2": {"Krimi"},
        "B": {"Kochen"},
        "C": {"English Books"},
        "D": set(),
    }
    sent_text = "".join(llm_messages)
    assert (sent_text.count("Ein Krimi"), sent_text.count("A Krimi")) == (1, 0)
    assert harness.is_noop_run("products")
    assert "".join(llm_messages) == sent_text
    assert "English Books: rule 1: language en" in harness("explain", "C").stdout


def test_unknown_collection_is_a_config_error_that_does_not_block_the_import(harness):
    set_up_shop(harness)
    write_config(harness, choices=["Krimis"])
    harness.write_feed("A;1;5;Ein Krimi;;")
    stderr = harness.run_pipelines("products", exit_code=2).stderr
    # The error names the configured value and the closest existing title.
    assert "'Krimis'" in stderr
    assert "'Krimi'" in stderr
    assert harness.shop.is_for_sale("A")


def test_books_are_imported_without_an_api_key_and_assigned_once_it_is_set(harness):
    set_up_shop(harness)
    write_api_key(harness, "")
    harness.write_feed("A;1;5;Ein Krimi;;")
    harness.run_pipelines("products")
    assert harness.shop.is_for_sale("A")
    assert "OPENAI_API_KEY is not set" in harness("log").stdout
    write_api_key(harness, "sandbox")
    sync_collections(harness)
    assert get_collections_by_sku(harness) == {"A": {"Krimi"}}


def test_override_persists_and_removes_only_managed_memberships(harness_both_behaviours):
    harness = harness_both_behaviours
    set_up_shop(harness)
    harness.write_feed("A;1;5;Ein Krimi;;")
    harness.run_pipelines("products")
    harness.shop.add_to_collection("A", "English Books")
    write_config(harness, '[collections.overrides]\nA = ["kochen"]')
    sync_collections(harness)
    assert get_collections_by_sku(harness) == {"A": {"Kochen", "English Books"}}
    harness.write_feed("A;1;5;Noch ein Krimi;;")
    harness.run_pipelines("products")
    assert get_collections_by_sku(harness) == {"A": {"Kochen", "English Books"}}
    assert harness.get_status()["failures"] == []


def test_manually_assigned_linked_product_is_skipped_unless_refile_adopted(harness):
    llm_messages = set_up_shop(harness)
    harness.seed_inventory(ASSIGNED=1, UNASSIGNED=1)
    harness.shop.add_to_collection("ASSIGNED", "Kochen")
    harness.write_feed("ASSIGNED;1;10;Erster Krimi;;", "UNASSIGNED;1;10;Zweiter Krimi;;")
    harness.run_pipelines("products")
    assert get_collections_by_sku(harness) == {"ASSIGNED": {"Kochen"}, "UNASSIGNED": {"Krimi"}}
    assert "Erster" not in "".join(llm_messages)
    write_config(harness, "refile_adopted = true")
    sync_collections(harness)
    assert get_collections_by_sku(harness)["ASSIGNED"] == {"Kochen", "Krimi"}


def test_max_books_per_run_selects_the_newest_books_in_stock(harness):
    llm_messages = set_up_shop(harness, "max_books_per_run = 1")
    harness.seed_inventory(OLD=1, NEW=1, SOLD=0)
    harness.write_feed("OLD;1;10;Krimi eins;;", "NEW;1;10;Krimi zwei;;", "SOLD;0;10;Krimi drei;;")
    for expected_skus in ({"NEW"}, {"NEW", "OLD"}, {"NEW", "OLD", "SOLD"}):
        harness.run_pipelines("products")
        assert {sku for sku, titles in get_collections_by_sku(harness).items() if titles} == expected_skus
    assert len(llm_messages) == 3


def test_changed_choices_are_sent_to_the_llm_only_with_reask(harness):
    llm_messages = set_up_shop(harness)
    harness.write_feed("A;1;5;English Books;;")
    harness.run_pipelines("products")
    write_config(harness, choices=["Krimi", "English Books"])
    sync_collections(harness)
    assert (len(llm_messages), get_collections_by_sku(harness)) == (1, {"A": set()})
    harness("mark-collections", "--reask")
    harness.run_pipelines("drain")
    assert (len(llm_messages), get_collections_by_sku(harness)) == (2, {"A": {"English Books"}})


def test_memberships_are_sent_in_batches_of_250_and_a_deleted_product_blocks_none(harness_both_behaviours):
    harness = harness_both_behaviours
    skus = [f"S{index:03}" for index in range(260)]
    set_up_shop(harness)
    harness.seed_inventory(**dict.fromkeys(skus, 1))
    harness.write_feed(*(f"{sku};1;10;Ein Krimi;;" for sku in skus))
    for command in ("fetch-feeds", "load-feeds", "mark-collections"):
        harness(command)
    harness.shop.delete_variant("S100")
    harness("apply-collections")
    assert list(get_collections_by_sku(harness).values()) == [{"Krimi"}] * (len(skus) - 1)
    assert len(harness.sandbox.list_requests("CollectionAdd")[0].variables["picks"]) == 250


@pytest.mark.parametrize("operation", ["CollectionSourceCreate", "CollectionAdd"])
def test_mutation_with_a_lost_response_is_not_repeated(harness_both_behaviours, operation):
    harness = harness_both_behaviours
    set_up_shop(harness)
    harness.seed_inventory(A=1)
    harness.write_feed("A;1;5;Ein Krimi;;")
    harness.sandbox.faults.inject_fault("lost_reply", operation=operation)
    sync_collections(harness)
    assert get_collections_by_sku(harness) == {"A": {"Krimi"}}
    assert len(harness.sandbox.list_requests(operation)) == 1
    assert len(harness.shop.get_collection("Krimi").sources) == 1


def test_books_with_a_placeholder_isbn_are_distinct_works(harness):
    set_up_shop(harness)
    harness.write_feed("A;1;5;Ein Krimi;0000000000;de", "B;1;5;Kochen im Herbst;0000000000;de")
    harness.run_pipelines("products")
    assert get_collections_by_sku(harness) == {"A": {"Krimi"}, "B": {"Kochen"}}
    assert "book.isbn" not in harness.shop.get_product_metafields("A")


def test_override_applies_to_a_linked_product_without_a_title_feed(harness):
    set_up_shop(harness)
    harness.seed_inventory(A=1)
    write_config(harness, '[collections.overrides]\nA = ["Kochen"]', fields="sku quantity")
    harness.write_feed("A;1")
    harness.run_pipelines("products")
    assert get_collections_by_sku(harness) == {"A": {"Kochen"}}
