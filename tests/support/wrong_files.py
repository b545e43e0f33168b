"""A seeded book catalogue, the kinds of wrong file that may replace it, and a record of the shop's pages."""

import random
from typing import NamedTuple

from support.harness import GROSS_PRICES_TOML

REDUCED_RATE, STANDARD_RATE = "Bücher 7%", "Waren 19%"
GENRES = ("Krimi", "Kochen")
TAX_TOML = f'[products.tax_collections]\n7 = "{REDUCED_RATE}"\n19 = "{STANDARD_RATE}"\n'
GENRES_TOML = f"[collections]\nchoices = {list(GENRES)!r}\n"
GROUPING_TOML = '[products]\ngroup_by = "{barcode}"\noptions = { Zustand = "{condition}" }\n'
CONDITIONS = ("Wie neu", "Sehr gut", "Gut", "Akzeptabel")
PIPELINES = ("stock", "prices", "products", "drain", "nightly")


class BookRow(NamedTuple):
    sku: str
    quantity: object
    price: object
    title: str
    barcode: str
    description: str
    vendor: str
    condition: str
    image: str
    tax_rate: object


FIELDS = " ".join(BookRow._fields)


def generate_words(rng, count):
    """Return `count` random pronounceable words."""
    words = (
        "".join(rng.choice("bdfglmnprstwz") + rng.choice("aeiou") for _ in range(4)) for _ in range(count)
    )
    return " ".join(words).title()


def generate_isbn(rng):
    digits = f"9783{rng.randrange(10**8):08}"
    weighted_sum = sum(int(digit) * (3 if index % 2 else 1) for index, digit in enumerate(digits))
    return f"{digits}{-weighted_sum % 10}"


def generate_books(count, seed=0, prefix="B"):
    """Return `count` rows of distinct books. Their descriptions name the `GENRES` in turn."""
    rng = random.Random(f"{prefix} {seed}")
    rows = []
    for index in range(count):
        barcode = generate_isbn(rng)
        rows.append(
            BookRow(
                sku=f"{prefix}{index:03}",
                quantity=1,
                price=f"{rng.randrange(1000, 1500) / 100:.2f}",
                title=generate_words(rng, 2),
                barcode=barcode,
                description=f"{GENRES[index % 2]} {generate_words(rng, 12)}",
                vendor=generate_words(rng, 1),
                condition=CONDITIONS[index % len(CONDITIONS)],
                image=f"https://covers.example/{barcode}.jpg",
                tax_rate=7 if index % 5 else 19,
            )
        )
    return rows


def replace_column(rows, field, values):
    return [row._replace(**{field: value}) for row, value in zip(rows, values, strict=True)]


def fill_column(rows, field, value):
    return replace_column(rows, field, [value] * len(rows))


def offset_columns_by_row(rows, *fields):
    """Return `rows` with each of `fields` taken from the next row."""
    for field in fields:
        values = [getattr(row, field) for row in rows]
        rows = replace_column(rows, field, values[1:] + values[:1])
    return rows


def sort_column(rows, field):
    return replace_column(rows, field, sorted(getattr(row, field) for row in rows))


def shift_columns(rows, field):
    """Return `rows` with the cells from `field` on moved one column to the right."""
    index = BookRow._fields.index(field)
    return [BookRow(*row[:index], "", *row[index:-1]) for row in rows]


def replace_articles(rows, seed=0):
    """Return other books under the SKUs of `rows`."""
    return replace_column(generate_books(len(rows), seed, "X"), "sku", [row.sku for row in rows])


def import_books(harness, rows, extra_toml="", fields=FIELDS):
    """Import `rows` with tax collections and genres, and make edits that no feed can restore."""
    shop, sandbox = harness.shop, harness.sandbox
    for title in (REDUCED_RATE, STANDARD_RATE, *GENRES):
        shop.add_collection(title)
    harness.write_env_file(**sandbox.env, OPENAI_API_KEY="sandbox", OPENAI_BASE_URL=f"{sandbox.url}/v1")
    harness.write_config(fields, GROSS_PRICES_TOML + extra_toml + TAX_TOML + GENRES_TOML)
    harness.headers["main"] = list(BookRow._fields)
    harness.write_feed(*rows)
    harness.run_pipelines("products")
    shop.edit_sku(rows[0].sku, description_html="<p>Unsere Rezension</p>")
    shop.edit_sku(rows[1].sku, price=shop.get_price(rows[1].sku) + 1)
    harness.run_pipelines("nightly")
    return rows


def capture_pages(harness):
    """Return the content, collections and prices of all products, by their first SKU."""
    return {
        product.variants[0].sku: {
            "texts": (product.title, product.description_html, product.vendor, sorted(product.tags)),
            "status": product.status,
            "images": [image.source for image in product.media],
            "metafields": {metafield.name: metafield.value for metafield in product.metafields},
            "collections": harness.shop.get_collection_titles(product.variants[0].sku),
            "variants": [(item.sku, item.title, item.barcode, item.price) for item in product.variants],
        }
        for product in harness.shop.products
    }


def generate_wrong_file(rows, seed, rng):
    """Return a description and the rows of a wrong file. Consecutive seeds take the kinds in turn."""
    field = rng.choice(BookRow._fields[1:])
    offset_fields = rng.sample(BookRow._fields, rng.randint(1, 3))
    value = rng.choice([getattr(rng.choice(rows), field), "", "19"])
    kinds = [
        (f"{offset_fields} slipped by one row", offset_columns_by_row(rows, *offset_fields)),
        (f"{field} sorted alone", sort_column(rows, field)),
        (f"columns shifted from {field} on", shift_columns(rows, field)),
        ("another catalogue", generate_books(rng.randint(1, 2 * len(rows)), seed, "X")),
        ("other articles under the same SKUs", replace_articles(rows, seed)),
        (f"{value!r} in the whole column {field}", fill_column(rows, field, value)),
    ]
    return kinds[seed % len(kinds)]


def check_wrong_file(harness, seed, max_row_count=12):
    """Assert that a wrong file, every pipeline and then the right file change no page and no price."""
    rng = random.Random(seed)
    rows = generate_books(rng.randint(8, max_row_count), seed)
    is_grouped = rng.random() < 0.4
    if is_grouped:
        rows += [row._replace(sku=f"{row.sku}-2", condition="Neu", price="16.00") for row in rows[2:4]]
    if rng.random() < 0.3:
        rows = fill_column(rows, rng.choice(["description", "image", "barcode"]), "")
    import_books(harness, rows, GROUPING_TOML if is_grouped else "")
    harness.sell_and_fulfil(rows[5].sku)
    expected_pages = capture_pages(harness)

    description, wrong_rows = generate_wrong_file(rows, seed, rng)
    harness.write_feed(*wrong_rows)
    harness.run_pipelines(*rng.sample(PIPELINES, len(PIPELINES)), exit_code=None)
    # The right file is either the earlier one, byte for byte, or a new export.
    harness.write_feed(*rng.choice([rows, rows[::-1]]))
    harness.run_pipelines(*rng.sample(PIPELINES, len(PIPELINES)), exit_code=None)
    assert capture_pages(harness) == expected_pages, description
