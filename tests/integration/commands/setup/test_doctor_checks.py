"""`doctor` on a valid and on a faulty setup, and the error that an invalid configuration causes."""

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title"
SETTINGS = f'{GROSS_PRICES_TOML}[collections]\nchoices = ["Krimi"]'


def test_valid_setup_passes_and_is_not_modified(harness):
    sandbox = harness.sandbox
    harness.shop.add_collection("Krimi")
    harness.write_env_file(**sandbox.env, OPENAI_API_KEY="sandbox", OPENAI_BASE_URL=f"{sandbox.url}/v1")
    harness.write_config(FIELDS, SETTINGS).write_feed("A;1;5;Effi")
    lines = harness("doctor").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 15
    # `doctor` starts a bulk mutation without a file, to check whether bulk mutations are denied.
    assert [request.operation for request in sandbox.write_requests] == ["BulkRunMutation"]
    assert sandbox.files.uploads == {}
    assert harness.execute_sql("SELECT * FROM feed_rows") == []


def test_each_fault_is_reported_with_its_remedy(harness):
    harness.sandbox.options.scopes = {"write_products", "read_locations", "read_publications"}
    harness.shop.add_location("Lager")
    harness.write_config(FIELDS, SETTINGS)
    harness.write_feed("A;1;5;Effi", headers=["sku", "menge", "price", "title"])
    stdout = harness("doctor", exit_code=3).stdout
    fault_lines = [line for line in stdout.splitlines() if line.startswith("FAULT")]
    for expected_text in (
        "write_inventory, write_publications",
        "feeds.main.location",
        "'Krimi'",
        "'quantity'",
    ):
        assert any(expected_text in line for line in fault_lines), expected_text
    assert "warning model key" in stdout


def test_invalid_configuration_is_reported_on_one_line(harness):
    harness.write_config().write_config("sku", "[price]")
    (line,) = harness("mark-prices", exit_code=2).stderr.splitlines()
    assert "did you mean prices?" in line
