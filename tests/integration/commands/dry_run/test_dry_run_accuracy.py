"""A dry run predicts what the real run then does to the shop, with two suppliers and two locations."""

import random
import re

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku price title barcode condition category"
HEADERS = [*FIELDS.split(), "b", "h"]
LOCATIONS = ("Berlin", "Hamburg")
LOCATIONS_TOML = 'locations = { Berlin = "b", Hamburg = "h" }'
SETTINGS = f"""{GROSS_PRICES_TOML}[offers]
choose = "cheapest"
[products]
group_by = "{{barcode}}"
options = {{ Zustand = "{{condition}}" }}
hide_sold_out_after_days = 1
[collections]
choices = []
rules = [{{ category = "k", collections = ["Krimi"] }}, {{ category = "r", collections = ["Reise"] }}]
"""
TITLES_BY_ISBN = {"9783161484100": "Effi", "9783579074030": "Faust", "9783150000014": "Stine"}
EFFI_ISBN = "9783161484100"
FAUST_ROW = "Z;5;Faust;9783579074030;gut;r;1;0"
UNGROUPED_ROW = "Z;5;Zauberberg;;gut;r;1;0"


@pytest.fixture
def configured(harness):
    """Return a harness with the feeds `main` and `other`, which both stock `LOCATIONS`."""
    for location in LOCATIONS:
        harness.shop.add_location(location)
    for collection in ("Krimi", "Reise"):
        harness.shop.add_collection(collection)
    return harness.write_config(
        FIELDS, SETTINGS, feed_settings=LOCATIONS_TOML, other=(FIELDS, LOCATIONS_TOML)
    )


def write_feeds(harness, main_rows, other_rows):
    harness.write_feed(*main_rows, headers=HEADERS)
    harness.write_feed(*other_rows, feed_name="other", headers=HEADERS)


def get_shop_values(harness):
    """Return the shop's prices and quantities as text, by SKU, resource type and location."""
    shop = harness.shop
    values = {}
    for sku, price in harness.get_prices().items():
        values[sku, "price", ""] = price
        for location in LOCATIONS:
            quantity = shop.get_available(sku, location) if shop.get_level(sku, location) else 0
            values[sku, "stock", location] = str(quantity)
    return values


def apply_reported_writes(initial_values, reported_writes):
    """Return `initial_values` after `reported_writes`, and assert that each write's old value is correct."""
    values = dict(initial_values)
    for sku, resource_type, diff in reported_writes:
        if creation := re.fullmatch(r"none → .* at ([\d.]+)", diff):
            values[sku, "price", ""] = creation[1]
            for location in LOCATIONS:
                values.setdefault((sku, "stock", location), "0")
        elif resource_type in ("stock", "price"):
            transition, _, location = diff.partition(" at ")
            old_value, *_, new_value = transition.split()
            assert old_value == values.get((sku, resource_type, location), "0"), (sku, diff)
            values[sku, resource_type, location] = new_value
    return values


def sum_matches(pattern, text):
    return sum(map(int, re.findall(pattern, text, re.MULTILINE)))


def assert_dry_run_matches_real_run(harness, pipeline):
    """Run `pipeline` dry and then for real, compare the report with the result, and return the report."""
    initial_values = get_shop_values(harness)
    initial_product_count = len(harness.shop.products)
    ((last_write_id,),) = harness.execute_sql("SELECT coalesce(max(id), 0) FROM changes")
    report = harness.dry_run_pipeline(pipeline).stdout
    harness.run_pipelines(pipeline)

    # The line of an unsent change ends with its status in parentheses.
    reported_writes = re.findall(r"^(\w+)  (\w+) (.*)(?<!\))$", report, re.MULTILINE)
    assert apply_reported_writes(initial_values, reported_writes) == get_shop_values(harness), report
    assert sum_matches(r"(\d+) new products?\b", report) == len(harness.shop.products) - initial_product_count

    query = """SELECT DISTINCT sku, concern, location_id FROM changes
               WHERE id > ? AND (concern != 'price' OR json_extract(old, '$.price'))"""
    actual_writes = sorted(row[:2] for row in harness.execute_sql(query, last_write_id))
    assert sorted(write[:2] for write in reported_writes) == actual_writes, report
    assert sum_matches(r"Dry run: (\d+) ", report) == len(actual_writes)
    ((queued_count,),) = harness.execute_sql("SELECT count(*) FROM queue")
    assert sum_matches(r"^  (\d+) (?:held|left waiting|set aside)", report) == queued_count
    return report


def render_preview(harness, pipeline):
    preview_path = harness.home / "preview.html"
    harness.dry_run_pipeline(pipeline, "--html", preview_path)
    return preview_path.read_text()


def test_supplier_switch_shows_the_new_price_and_quantities(configured):
    other_rows = [f"A;11;Effi;{EFFI_ISBN};gut;k;5;0"]
    write_feeds(configured, [f"A;10;Effi;{EFFI_ISBN};gut;k;1;2"], other_rows)
    configured.run_pipelines("products")
    write_feeds(configured, [f"A;10;Effi;{EFFI_ISBN};gut;k;0;0"], other_rows)
    assert assert_dry_run_matches_real_run(configured, "stock").splitlines() == [
        "A  stock 1 → 0 → 5 at Berlin",
        "A  stock 2 → 0 at Hamburg",
        "A  price 10.00 → 11.00",
        "Dry run: 2 stock changes would be sent.",
        "Dry run: 1 price change would be sent.",
    ]
    history = configured("explain", "A").stdout
    assert "stock 0 → 5 at Berlin (done)" in history
    assert "stock 2 → 0 at Hamburg (done)" in history
    assert re.search("stock at Hamburg +2 → 0", configured("changes").stdout)


def test_restocked_sku_gets_its_price_and_stock_and_is_published_again(configured):
    write_feeds(configured, [f"A;10;Effi;{EFFI_ISBN};gut;k;1;0"], [FAUST_ROW])
    configured.run_pipelines("products")
    write_feeds(configured, [f"A;10;Effi;{EFFI_ISBN};gut;k;0;0"], [FAUST_ROW])
    configured.run_pipelines("stock")
    configured.run_stock_for_days(1.5)
    assert "A  page shown → hidden\n" in assert_dry_run_matches_real_run(configured, "nightly")
    write_feeds(configured, [f"A;13;Effi;{EFFI_ISBN};gut;k;0;1"], [FAUST_ROW])
    report = assert_dry_run_matches_real_run(configured, "stock")
    assert "A  stock 0 → 1 at Hamburg\n" in report
    assert "A  price 10.00 → 13.00\nA  page hidden → shown\n" in report
    assert configured.shop.is_for_sale("A")


def test_variant_added_to_an_existing_product_is_not_counted_as_a_new_product(configured):
    configured.shop.add_product("OLD", 0, barcode=EFFI_ISBN, title="Effi")
    main_rows = [f"A;10;Effi;{EFFI_ISBN};gut;k;1;0", f"C;9;Effi;{EFFI_ISBN};gut;k;1;0"]
    write_feeds(configured, main_rows, [FAUST_ROW])
    report = assert_dry_run_matches_real_run(configured, "products")
    assert "  1 new product\n  2 new variants of products that the shop has\n" in report
    assert "C  product none → variant 'Zustand: Gut (2)' of 'Effi' at 9.00\n" in report
    assert configured.shop.get_option_values("C") == {"Zustand": "Gut (2)"}


def build_random_row(rng, sku_number):
    isbn = list(TITLES_BY_ISBN)[sku_number % 3]
    title = TITLES_BY_ISBN[isbn] + rng.choice(["", "", ": Roman"])
    condition, category = rng.choice(["gut", "gut", "neu"]), rng.choice("kkr")
    quantities = [rng.choice([0, 0, 1, 2]) for _ in LOCATIONS]
    price = rng.choice([10, 10, 11, 12, 90])
    return [f"S{sku_number}", price, title, isbn, condition, category, *quantities]


@pytest.mark.parametrize("seed", range(2))
def test_dry_run_matches_the_real_run_after_random_feed_changes_and_sales(configured, seed):
    rng = random.Random(seed)
    main_rows, other_rows = {}, {}
    for _ in range(5):
        for _ in range(5):
            sku_number, rows_by_number = rng.randrange(8), rng.choice((main_rows, other_rows))
            rows_by_number[sku_number] = build_random_row(rng, sku_number)
        write_feeds(configured, [*main_rows.values(), UNGROUPED_ROW], [*other_rows.values(), UNGROUPED_ROW])
        stocked_levels = [
            (sku, location)
            for (sku, resource_type, location), value in get_shop_values(configured).items()
            if resource_type == "stock" and int(value) > 0
        ]
        if stocked_levels and rng.random() < 0.5:
            sku, location = rng.choice(stocked_levels)
            configured.shop.sell_units(sku, location=location)
        pipeline = rng.choice(["products", "products", "products", "stock", "prices"])
        assert_dry_run_matches_real_run(configured, pipeline)


def test_preview_has_a_card_for_each_product_with_its_final_option_values(configured):
    unchanged_row = f"B;12;Effi;{EFFI_ISBN};neu;k;1;0"
    write_feeds(configured, [f"A;10;Effi;{EFFI_ISBN};gut;k;1;0", unchanged_row], [UNGROUPED_ROW])
    configured.run_pipelines("products")
    main_rows = [
        f"A;10;Effi;{EFFI_ISBN};gut;k;3;0",
        unchanged_row,
        f"C;9;Anders;{EFFI_ISBN};gut;k;0;1",
        "S;7;Stine;9783150000014;gut;r;1;0",
        "T;7;Stine;9783150000014;neu;r;1;0",
    ]
    write_feeds(configured, main_rows, [UNGROUPED_ROW])
    card_texts = []
    for card_html in re.findall(
        "<article>(.*?)</article>", render_preview(configured, "products"), re.DOTALL
    ):
        text = re.sub("<[^>]*>", "", card_html.replace("><bdi", "> <bdi"))
        card_texts.append(" ".join(text.split()).removeprefix("no cover to show "))
    assert sorted(card_texts) == [
        "Effi Krimi Zustand: Neu 12.00 B · 1 at Berlin · 0 at Hamburg"
        " Zustand: Gut 10.00 A · 1 3 at Berlin · 0 at Hamburg"
        " New Zustand: Gut (2) 9.00 C · 0 at Berlin · 1 at Hamburg",
        "New Stine Reise Zustand: Neu 7.00 T · 1 at Berlin · 0 at Hamburg"
        " Zustand: Gut 7.00 S · 1 at Berlin · 0 at Hamburg",
    ]


def test_preview_distinguishes_unsent_changes_and_shows_a_manually_edited_title(configured):
    write_feeds(configured, [f"A;10;Effi;{EFFI_ISBN};gut;k;1;0"], [UNGROUPED_ROW])
    configured.run_pipelines("products")
    configured.shop.edit_sku("A", title="Effi, signiert")
    write_feeds(configured, [f"A;99;Effi;{EFFI_ISBN};gut;k;1;0"], [UNGROUPED_ROW])
    html = render_preview(configured, "stock")
    assert "<del><bdi>1</bdi></del> <ins><bdi>0</bdi></ins>" in html
    assert '<ins class="unsent"><bdi>99.00</bdi></ins>' in html
    assert "<bdi>Effi, signiert</bdi>" in html
