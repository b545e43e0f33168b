"""ONIX messages, from the file to the shop."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from support.feed_harness import write_feed_file
from support.onix_messages import (
    EFFI_ISBN,
    FAUST_ISBN,
    build_elements,
    build_message,
    build_price,
    build_product,
    build_supply,
    build_territory,
    build_title,
    convert_to_short_tags,
)

COVER_URL = "https://covers.example/effi.jpg"
TITLE_BLOCK = build_elements(DescriptiveDetail=build_title("Effi Briest"))
TAX = "<Tax><TaxRatePercent>7</TaxRatePercent></Tax>"
PUBLISHER = build_elements(Publisher=build_elements(PublishingRole="01", PublisherName="Insel"))
SUPPLY = build_supply(build_price("15.00", currency="CHF"), build_price("12.00"))
# These elements are the same in both releases.
DESCRIPTIVE_ELEMENTS = "".join(
    build_elements(**{tag: build_elements(**children)})
    for tag, children in [
        ("Contributor", {"SequenceNumber": 2, "ContributorRole": "B06", "PersonName": "Jane Austen"}),
        (
            "Contributor",
            {
                "SequenceNumber": 1,
                "ContributorRole": "A01",
                "NamesBeforeKey": "Theodor",
                "KeyNames": "Fontane",
            },
        ),
        ("Language", {"LanguageRole": "02", "LanguageCode": "eng"}),
        ("Language", {"LanguageRole": "01", "LanguageCode": "ger"}),
        ("Subject", {"SubjectSchemeIdentifier": "26", "SubjectCode": "1111"}),
    ]
)
PRODUCT_BY_RELEASE = {
    "3.0": build_product(
        build_elements(
            DescriptiveDetail=build_elements(Collection=build_title("Klassiker", "02"))
            + build_title("Effi Briest")
            + DESCRIPTIVE_ELEMENTS
            + build_elements(
                Measure=build_elements(MeasureType="08", Measurement="1.250", MeasureUnitCode="kg")
            ),
            CollateralDetail=build_elements(
                TextContent=build_elements(TextType="03", Text="<p>Ein <em>Roman</em></p>"),
                SupportingResource=build_elements(
                    ResourceContentType="01", ResourceVersion=build_elements(ResourceLink=COVER_URL)
                ),
            ),
            PublishingDetail=PUBLISHER,
        ),
        SUPPLY,
    ),
    "2.1": build_product(
        build_elements(
            Series=build_elements(Title=build_elements(TitleType="01", TitleText="Klassiker")),
            Title=build_elements(TitleType="01", TitlePrefix="Effi", TitleWithoutPrefix="Briest"),
        ),
        DESCRIPTIVE_ELEMENTS + PUBLISHER,
        build_elements(
            Measure=build_elements(MeasureTypeCode="08", Measurement="1.250", MeasureUnitCode="kg"),
            OtherText=build_elements(TextTypeCode="01", Text="&lt;p>Ein &lt;em>Roman&lt;/em>&lt;/p>"),
            MediaFile=build_elements(MediaFileTypeCode="04", MediaFileLink=COVER_URL),
        ),
        re.sub("</?ProductSupply>", "", SUPPLY).replace("PriceType>", "PriceTypeCode>"),
    ),
}


def configure_with_markup(supplier, settings=""):
    """Map the predefined columns, set a markup of 10%, and return the `SyncHarness`."""
    columns = {"sku": "isbn", **{name: name for name in ("title", "quantity", "price", "tax_rate")}}
    return supplier.write_config(columns, settings, extra_toml="markup_percent = 10\n").harness


@pytest.mark.parametrize("convert_tags", [str, convert_to_short_tags], ids=["reference names", "short tags"])
@pytest.mark.parametrize("release", PRODUCT_BY_RELEASE)
def test_init_and_import_need_no_column_paths(harness, supplier, release, convert_tags):
    (harness.home / "shelfsync.toml").unlink()
    path = harness.home / "feed.xml"
    write_feed_file(path, convert_tags(build_message(PRODUCT_BY_RELEASE[release], release=release)))
    harness("init", "--feed", path)
    harness.disable_settle_delay()
    harness.run_pipelines("products")
    assert harness.get_prices() == {EFFI_ISBN: "12.00"}
    assert harness.shop.get_available_by_sku() == {EFFI_ISBN: 2}
    expected_cells = {
        "title": "Effi Briest",
        "author": "Theodor Fontane",
        "contributors": "Theodor Fontane; Jane Austen",
        "publisher": "Insel",
        "language": "ger",
        "warengruppe": "1111",
        "description": "<p>Ein <em>Roman</em></p>",
        "image": COVER_URL,
        "weight": "1.2500 kg",
    }
    assert expected_cells.items() <= supplier.get_stored_rows()[EFFI_ISBN].items()
    assert [product.product_type for product in harness.shop.products] == ["1111"]


def test_price_type_determines_tax_and_markup(supplier):
    prices_by_expected_price = {
        # A fixed price gets no markup, and precedes a recommended one.
        "12.00": [build_price("20.00", "02"), build_price("12.00")],
        "10.70": [build_price("10.00", "03", extra_xml=TAX)],
        # Of the recommended prices, a gross one precedes a net one.
        "11.00": [build_price("9.35", "01", extra_xml=TAX), build_price("10.00", "02")],
        "11.77": [build_price("10.00", "01", extra_xml=TAX)],
    }
    isbns = [EFFI_ISBN, FAUST_ISBN, "9780306406157", "9783150000014"]
    products = [
        build_product(TITLE_BLOCK, build_supply(*prices), isbn=isbn)
        for isbn, prices in zip(isbns, prices_by_expected_price.values(), strict=True)
    ]
    harness = configure_with_markup(supplier)
    supplier.load_content(build_message(*products))
    harness.run_pipelines("products")
    assert harness.get_prices() == dict(zip(isbns, prices_by_expected_price, strict=True))


def test_fixed_price_in_another_currency_is_converted_and_marked_up(supplier):
    harness = configure_with_markup(supplier, 'currency = "USD"\nexchange_rate = 0.9')
    supplier.load_content(
        build_message(build_product(TITLE_BLOCK, build_supply(build_price("10.00", currency="USD"))))
    )
    harness.run_pipelines("products")
    assert harness.get_prices() == {EFFI_ISBN: "9.90"}


def test_prices_for_two_countries_block_the_import_until_country_is_set(supplier):
    prices = [
        build_price(amount, extra_xml=build_territory(country))
        for amount, country in [("12.40", "AT"), ("12.00", "DE")]
    ]
    harness = configure_with_markup(supplier)
    supplier.load_content(build_message(build_product(TITLE_BLOCK, build_supply(*prices))))
    harness.run_pipelines("products")
    assert harness.get_prices() == {}
    assert "set the feed's country" in harness.get_status()["failures"][0]["reason"]
    configure_with_markup(supplier, 'country = "DE"').run_pipelines("products")
    assert harness.get_prices() == {EFFI_ISBN: "12.00"}


def test_future_price_applies_from_its_start_date_without_a_new_file(supplier):
    start_date = f"{datetime.now(UTC) + timedelta(days=2):%Y%m%d}"
    price_date = build_elements(PriceDate=build_elements(PriceDateRole="14", Date=start_date))
    supply = build_supply(build_price("12.00"), build_price("14.00", extra_xml=price_date))
    harness = configure_with_markup(supplier, "changes_only = true\nstale_after_hours = 999")
    supplier.load_content(build_message(build_product(TITLE_BLOCK, supply)))
    supplier.load_content(
        build_message(build_product(TITLE_BLOCK, build_supply(build_price("5.00")), isbn=FAUST_ISBN))
    )
    harness.run_pipelines("products", "prices")
    assert harness.get_prices()[EFFI_ISBN] == "12.00"
    harness.advance_clock(3)
    harness.run_pipelines("prices")
    assert harness.get_prices()[EFFI_ISBN] == "14.00"


def test_file_of_changes_applies_updates_and_deletions_and_ignores_test_records(supplier):
    def load_products(*products):
        return supplier.parse_content(build_message(*products))

    supplier.write_config({"sku": "isbn", "title": "title", "quantity": "quantity"}, "changes_only = true")
    load_products(
        *(build_product(TITLE_BLOCK, build_supply(), isbn=isbn) for isbn in (EFFI_ISBN, FAUST_ISBN))
    )
    new_supply = build_supply(on_hand=7)
    values = load_products(
        build_product(new_supply, notification="04"),
        build_product(build_elements(DescriptiveDetail=build_title("Effi")), notification="04"),
        build_product(isbn=FAUST_ISBN, notification="05"),
    )
    assert values == {EFFI_ISBN: ("Effi", 7)}
    values = load_products(build_product(notification="05"), build_product(TITLE_BLOCK))
    assert values == {EFFI_ISBN: ("Effi Briest", 0)}
    assert load_products(build_product(new_supply, notification="89")) == values
    assert supplier.harness.get_status()["feeds"]["main"]["skus"] == 1


def test_update_without_the_filter_column_applies_only_to_stored_rows(supplier):
    settings = 'changes_only = true\nonly = { title = "Effi Briest" }'
    supplier.write_config({"sku": "ISBN", "quantity": "quantity"}, settings)
    supplier.load_content(build_message(build_product(TITLE_BLOCK, build_supply())))
    updates = (
        build_product(build_supply(on_hand=7), isbn=isbn, notification="04")
        for isbn in (EFFI_ISBN, FAUST_ISBN)
    )
    assert supplier.parse_content(build_message(*updates)) == {EFFI_ISBN: 7}
    assert supplier.parse_content(build_message(build_product(notification="05"))) == {}


def test_embargoed_book_goes_on_sale_on_its_date_without_a_new_file(supplier):
    date = f"{datetime.now(UTC) + timedelta(days=2):%Y%m%d}"
    embargo = build_elements(PublishingDate=build_elements(PublishingDateRole="02", Date=date))
    harness = configure_with_markup(supplier, "off_sale_after_hours = 999")
    supplier.load_content(build_message(build_product(TITLE_BLOCK, SUPPLY)))
    harness.run_pipelines("products")
    supplier.load_content(
        build_message(build_product(TITLE_BLOCK, build_elements(PublishingDetail=embargo), SUPPLY))
    )
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {EFFI_ISBN: 0}
    assert "sales embargo" in harness("explain", EFFI_ISBN).stdout
    harness.advance_clock(2.1)
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {EFFI_ISBN: 2}


def test_digital_product_is_left_out_and_counted(supplier):
    digital_block = TITLE_BLOCK.replace("<TitleDetail>", "<ProductForm>ED</ProductForm><TitleDetail>")
    products = build_product(TITLE_BLOCK, SUPPLY), build_product(digital_block, SUPPLY, isbn=FAUST_ISBN)
    harness = configure_with_markup(supplier)
    supplier.load_content(build_message(*products))
    harness.run_pipelines("products")
    assert list(harness.get_prices()) == [EFFI_ISBN]
    assert "1 digital product is left out" in harness("log").stdout
    assert "digital" in harness("explain", FAUST_ISBN, exit_code=None).stdout


def test_block_update_replaces_only_the_markets_that_it_names(supplier):
    def load_markets(notification, **supplies_by_market):
        supplies = (
            supply.replace("<ProductSupply>", "<ProductSupply>" + build_elements(MarketReference=market))
            for market, supply in supplies_by_market.items()
        )
        return supplier.parse_content(
            build_message(build_product(*supplies, notification=notification), release="3.1")
        )

    supplier.write_config(
        {"sku": "isbn", "quantity": "quantity", "price": "price"}, 'changes_only = true\ncurrency = "EUR"'
    )
    swiss_supply = build_supply(build_price("15.00", currency="CHF"), on_hand=7)
    load_markets("03", DE=build_supply(build_price("12.00")), CH=swiss_supply)
    assert load_markets("04", CH=swiss_supply.replace("15.00", "16.00")) == {EFFI_ISBN: (2, 12)}
    assert load_markets("04", DE=build_supply(build_price("13.00"), on_hand=1)) == {EFFI_ISBN: (1, 13)}
