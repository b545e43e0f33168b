"""Control characters and echoed secrets reach no output, and a wrapped JSON file is named as such."""

import json

import pytest

from support.harness import GROSS_PRICES_TOML
from support.servers.file_servers import serve_http

API_KEY = "k7Qx92LmPw41ZrTb58Nv"
ESCAPE_SEQUENCE = "\x1b]0;x\x07\x9b2J"
REPORT_COMMANDS = ("status", "status --json", "log", "changes", "changes --csv", "changes --json", "approve")


def collect_reports(harness, *further_commands):
    results = [harness(*command.split(), exit_code=None) for command in (*REPORT_COMMANDS, *further_commands)]
    return "".join(result.stdout + result.stderr for result in results)


def test_sku_with_a_control_character_is_refused_and_escaped(harness):
    rows = [("A", 1, 5, "Faust"), (f"B{ESCAPE_SEQUENCE}", 1, 5, "Effi"), ("ü\x1b[0m", 1, 5, "Emil")]
    harness.import_rows("sku quantity price title", *rows, exit_code=None)
    assert list(harness.get_prices()) == ["A"]
    output = collect_reports(harness)
    assert r"B\u001b]0;x\u0007\u009b2J" in output
    assert output.count("the SKU contains a control character") >= 2
    assert not set(output) & set("\x1b\x07\x9b")


def test_stored_control_characters_are_escaped_in_all_output(harness):
    harness.import_rows("sku quantity price title", "A;1;5;Faust")
    # As an earlier release stored it.
    harness.execute_sql("UPDATE changes SET sku = ?", f"A{ESCAPE_SEQUENCE}")
    assert not set(collect_reports(harness)) & set("\x1b\x07\x9b")
    assert r"A\u001b]0" in harness("changes", "--csv").stdout
    assert json.loads(harness("changes", "--json").stdout)[0]["sku"] == f"A{ESCAPE_SEQUENCE}"


@pytest.mark.parametrize(
    "body",
    [
        "Invalid API key {key}\n",
        "The request was denied, because this key has expired: {key}\n",
        '{{"error": {{"{key}": "unknown"}}}}',
        "<error><{key}></error>",
        "sku;qty\nA;1\nB;2\nRate limit reached for {key};retry later\n",
        "sku;qty\nA;1\nB;denied for {key}\n",
        "sku;qty;link\nA;1;https://a.example/A?key={key}\nB;1;\n",
        "sku;qty\nA;1\nB;1\nkey={key};1\n",
    ],
    ids=["line", "truncated", "JSON", "XML", "footer", "cell", "URL", "SKU"],
)
def test_echoed_api_key_reaches_no_message_and_no_backup(supplier, body):
    harness = supplier.harness
    harness.seed_inventory(A=1, B=1)
    harness.write_env_file(**harness.sandbox.env, FEED_KEY=API_KEY)
    with serve_http(lambda request: request.reply(200, body.format(key=API_KEY).encode())) as server:
        supplier.write_config(source=server.url + "?key=${FEED_KEY}")
        output = harness.run_pipelines("stock", exit_code=None).stderr
    output += collect_reports(harness, "explain B", "backup")
    assert "***" in output + str(supplier.get_stored_rows())
    assert API_KEY[:6].lower() not in output.lower()
    (backup_path,) = harness.home.glob("state/backups/shelfsync*")
    assert API_KEY.encode() not in backup_path.read_bytes() + harness.database_path.read_bytes()


def test_api_key_stays_in_an_image_url_and_reaches_no_page(harness):
    image_url = f"https://a.example/A.jpg?key={API_KEY}"
    body = f"sku;quantity;price;title;description;image\nA;1;5;Effi;{image_url};{image_url}\n"
    harness.write_env_file(**harness.sandbox.env, FEED_KEY=API_KEY)
    harness.write_config("sku quantity price title description image", GROSS_PRICES_TOML)
    config_path = harness.home / "shelfsync.toml"
    with serve_http(lambda request: request.reply(200, body.encode())) as server:
        config_path.write_text(config_path.read_text().replace("main.csv", server.url + "?key=${FEED_KEY}"))
        harness.run_pipelines("products")
        image_url, body = image_url.replace("A.jpg", "B.jpg"), body.replace("A.jpg", "B.jpg")
        harness.run_pipelines("products")
    product = harness.shop.get_product("A")
    assert [image.source for image in product.media] == [image_url]
    assert API_KEY not in product.description_html + collect_reports(harness, "explain A")


@pytest.mark.parametrize(
    ("preamble", "expected_cause"),
    [
        ("```json\n", "inside a Markdown code fence"),
        ("\ufeff~~~\r\n", "inside a Markdown code fence"),
        ("// exported today\n// nightly\n", "after a comment"),
        ("/* exported\n today */", "after a comment"),
        ("# export\n", "after a comment"),
    ],
)
def test_json_with_a_preamble_is_refused_with_its_cause(supplier, preamble, expected_cause):
    assert expected_cause in supplier.load_invalid_content(preamble + '[{"sku": "A", "qty": 1}]\n')


def test_crash_during_a_fetch_is_recorded_as_a_failed_fetch(supplier, monkeypatch):
    def raise_error(*_):
        raise ValueError("unexpected reply")

    monkeypatch.setattr("shelfsync.feeds.fetch.iter_downloads", raise_error)
    assert "was not fetched: ValueError('unexpected reply')" in supplier.fetch_feeds(exit_code=1)
    assert supplier.harness.execute_sql("SELECT failing_since NOT NULL FROM feeds") == [(1,)]
