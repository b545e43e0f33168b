"""Images that a supplier provides as files, in a directory, in a zip file or on a server."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import paramiko
import pytest

from integration.resources.products.helpers import EFFI_ISBN, build_image_url
from integration.resources.products.test_optional_fields import undo_last_product_run
from support.harness import GROSS_PRICES_TOML
from support.servers.file_servers import PASSWORD, USER, serve_ftp, serve_http, serve_sftp

FIELDS = "sku quantity price title image"
JPEG_SIGNATURE = b"\xff\xd8\xff"


def write_image(harness, name, text):
    path = harness.home / "pictures" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(JPEG_SIGNATURE + text.encode())


def configure_images(harness, source="pictures", login="", toml="", **settings):
    feed_settings = f'images = {{ source = "{source}"{login} }}'
    harness.write_config(FIELDS, GROSS_PRICES_TOML + toml, feed_settings, **settings)


def list_image_texts(harness, media):
    """Return the text that `write_image` put in each uploaded image, and the URL of any other image."""
    texts = []
    for image in media:
        key = image.source.partition("/storage/uploads/")[2]
        content = harness.sandbox.files.uploads[key].read_bytes() if key else image.source.encode()
        texts.append(content.removeprefix(JPEG_SIGNATURE).decode())
    return texts


def list_product_images(harness, sku="A"):
    return list_image_texts(harness, harness.shop.get_product(sku).media)


def test_files_are_identified_by_their_content(harness):
    configure_images(harness, shop_settings="bulk_from = 1")
    write_image(harness, "a.jpg", "front")
    url = build_image_url("b")
    harness.write_feed(("A", 1, 10, "Tee", f"A.JPG; late.jpg; {url}"), ("B", 1, 10, "Kaffee", url))
    assert "2 new products" in harness.dry_run_pipeline("products").stdout
    assert not harness.sandbox.files.uploads
    harness.sandbox.faults.inject_fault("lost_reply", operation="ProductCreate")
    harness.run_pipelines("products")
    assert (list_product_images(harness), list_product_images(harness, "B")) == (["front", url], [url])

    write_image(harness, "renamed.jpg", "front")
    harness.write_feed(("A", 1, 10, "Tee", f"renamed.jpg; late.jpg; {url}"), ("B", 1, 10, "Kaffee", url))
    assert harness.is_noop_run("products")

    write_image(harness, "renamed.jpg", "new front")
    write_image(harness, "late.jpg", "back")
    harness.run_pipelines("products")
    assert list_product_images(harness) == ["new front", "back", url]

    (harness.home / "pictures/late.jpg").unlink()
    assert harness.is_noop_run("products")
    harness("prune")
    undo_last_product_run(harness)
    assert list_product_images(harness) == ["front", url]


@pytest.mark.parametrize("protocol", ["zip", "http", "ftp", "sftp"])
def test_only_named_and_changed_files_are_fetched(harness, protocol):
    directory, zip_path, read_paths = harness.home / "pictures", harness.home / "all.zip", []

    def publish_images(text):
        write_image(harness, "groß/a 1.jpg", text)
        write_image(harness, "unused.jpg", "unused")
        shutil.make_archive(zip_path.with_suffix(""), "zip", directory)

    publish_images("front")
    harness.write_env_file(**harness.sandbox.env, IMAGE_PASSWORD=PASSWORD)
    login = f', username = "{USER}", password = "${{IMAGE_PASSWORD}}"'
    with ExitStack() as stack:
        source = zip_path.name
        if protocol == "http":
            source = stack.enter_context(
                serve_http(lambda request: request.reply(200, zip_path.read_bytes()))
            ).url
        elif protocol == "ftp":
            source = stack.enter_context(serve_ftp(harness.home, read_paths.append)) + "/pictures/"
        elif protocol == "sftp":
            host_key = paramiko.ECDSAKey.generate()
            source = stack.enter_context(serve_sftp(harness.home, read_paths.append, host_key)) + "/pictures"
            login += f', host_key = "{host_key.fingerprint}"'
        configure_images(harness, source, login)
        harness.write_feed("A;1;10;Tee;a 1.jpg")
        harness.run_pipelines("products")
        assert list_product_images(harness) == ["front"]
        assert harness.is_noop_run("products")
        publish_images("new front")
        harness.run_pipelines("products")
        assert list_product_images(harness) == ["new front"]
    assert [Path(path).name for path in read_paths] == ["a 1.jpg"] * (2 if "ftp" in protocol else 0)


def test_only_images_inside_the_directory_are_uploaded(harness):
    configure_images(harness)
    write_image(harness, "../private/secret.jpg", "secret")
    write_image(harness, "large.jpg", "")
    directory, secret_path = harness.home / "pictures", harness.home / "private/secret.jpg"
    os.truncate(directory / "large.jpg", 21 << 20)
    (directory / "text.jpg").write_text("no image")
    (directory / "link.jpg").symlink_to(secret_path)
    (directory / "linked").symlink_to(secret_path.parent)
    names = ["../private/secret.jpg", secret_path, "link.jpg", "linked/secret.jpg", "text.jpg", "large.jpg"]
    harness.write_feed(("A", 1, 10, "Tee", "|".join(map(str, names))))
    harness.run_pipelines("products")
    assert (list_product_images(harness), harness.sandbox.files.uploads) == ([], {})
    warnings = " ".join(harness.list_warnings("A"))
    assert all(text in warnings for text in ("20 MB", "not a JPEG", "no valid file '../private/secret.jpg'"))


def test_variants_share_a_file_and_survive_a_failing_source(harness):
    configure_images(harness, toml='[products]\ngroup_by = "{title}"\n')
    write_image(harness, "red.jpg", "red")
    write_image(harness, "blue.jpg", "blue")
    rows = ["A;1;10;Shirt;red.jpg", "B;1;10;Shirt;red.jpg", "C;1;10;Shirt;blue.jpg"]
    for row_count in (2, 3):
        harness.write_feed(*rows[:row_count])
        harness.run_pipelines("products")
    assert list_product_images(harness) == ["red", "blue"]
    assert list_image_texts(harness, harness.shop.get_variant("C").media) == ["blue"]

    (harness.home / "pictures").rename(harness.home / "moved")
    shutil.rmtree(harness.home / "state/images")
    harness.write_feed(*rows, "D;1;10;Hose;red.jpg")
    assert "images were not fetched" in harness.run_pipelines("products", exit_code=None).stderr
    assert (list_product_images(harness), list_product_images(harness, "D")) == (["red", "blue"], [])

    (harness.home / "moved").rename(harness.home / "pictures")
    harness("retry")
    harness.run_pipelines("products")
    assert list_product_images(harness, "D") == ["red"]


def test_catalog_provides_image_files_and_the_list_price_of_a_piece(harness):
    write_image(harness, "a.jpg", "cover")
    harness.write_config(
        "sku barcode quantity price",
        GROSS_PRICES_TOML + "rules = [{ max_percent_of_list = 50 }]\n",
        "constants = { pack_size = 2 }",
        catalog=("barcode title image list_price", 'enriches = "barcode"\nimages = { source = "pictures" }'),
    )
    harness.write_feed(f"A;{EFFI_ISBN};4;10")
    harness.write_feed(f"{EFFI_ISBN};Effi;a.jpg;12", feed_name="catalog")
    harness.run_pipelines("products")
    assert (list_product_images(harness), harness.get_prices()) == (["cover"], {"A": "12.00"})
    assert ".jpg  (from 'a.jpg')" in harness("explain", "A").stdout
