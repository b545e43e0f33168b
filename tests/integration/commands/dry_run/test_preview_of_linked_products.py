"""The preview of a linked product shows what the shop has after the run, and not what the feed has."""

from support.harness import GROSS_PRICES_TOML


def test_preview_shows_only_the_covers_and_authors_that_the_shop_will_have(harness):
    def render_preview(*image_names):
        urls = (f"https://covers.example/{name}.jpg" for name in image_names)
        harness.write_feed(
            *(
                [sku, len(image_names[0]), 10, "Effi", "Fontane", url]
                for sku, url in zip("AB", urls, strict=True)
            )
        )
        harness.dry_run_pipeline("products", "--html", harness.home / "preview.html")
        return (harness.home / "preview.html").read_text()

    harness.shop.add_product("A", 9)
    harness.shop.add_product("B", 9, images=["https://covers.example/mine.jpg"])
    harness.write_config("sku quantity price title author image", GROSS_PRICES_TOML)
    html = render_preview("a", "b")
    assert [text for text in ("/a.jpg", "/b.jpg", "Fontane", "/mine.jpg") if text in html] == ["/mine.jpg"]
    harness.run_pipelines("products")
    assert 'src="https://covers.example/new.jpg"' in render_preview("new", "b")
