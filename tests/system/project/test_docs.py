"""Checks the documentation against the code."""

import json
import re
import sqlite3
import sys
import tomllib
from contextlib import closing

import msgspec
import pytest

from shelfsync import cli
from shelfsync.config.collections import CollectionRule, CollectionsConfig
from shelfsync.config.feeds import Feed
from shelfsync.config.orders import OrdersConfig, ShipmentsConfig
from shelfsync.config.prices import PriceConditions, PriceRule, PricesConfig, SaleConfig
from shelfsync.config.products import MetafieldConfig, ProductsConfig
from shelfsync.config.section import ConfigSection
from shelfsync.config.settings import Config, GuardsConfig, NightlyConfig, OffersConfig, ShopConfig
from shelfsync.config.sources import (
    ConnectionSettings,
    ImageSourceSettings,
    MailSettings,
    OAuthSettings,
    PaginationSettings,
    SourceSettings,
)
from shelfsync.config.transforms import TransformStep
from support.harness import REPOSITORY_ROOT, get_command

DOCUMENT_PATHS = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
COMMANDS = {name: get_command(name) for name in cli.main.list_commands(None)}
SECTIONS = {
    "[feeds.NAME]": (Feed,),
    "[feeds.NAME.pagination]": (PaginationSettings,),
    "[feeds.NAME.oauth]": (OAuthSettings,),
    "[feeds.NAME.mail]": (MailSettings,),
    "[feeds.NAME.images]": (ImageSourceSettings,),
    "[feeds.NAME.orders]": (OrdersConfig,),
    "[feeds.NAME.shipments]": (ShipmentsConfig,),
    "[prices]": (PricesConfig, PriceRule, SaleConfig),
    "[products]": (ProductsConfig,),
    "[collections]": (CollectionsConfig, CollectionRule),
    "[shop]": (ShopConfig,),
    "[offers]": (OffersConfig,),
    "[guards]": (GuardsConfig,),
    "[nightly]": (NightlyConfig,),
}


def read_document(name):
    return (REPOSITORY_ROOT / "docs" / f"{name}.md").read_text()


def iter_table_rows(text, first_header):
    """Yield, as a dictionary, each row of the tables whose first column is `first_header`."""
    for table in re.findall(rf"^\| {first_header} \|.*\n(?:\|.*\n)+", text, re.MULTILINE):
        headers, _, *body = (re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines())
        for cells in body:
            yield {header.strip(): cell.strip() for header, cell in zip(headers, cells, strict=True)}


def find_code_spans(text):
    return re.findall(r"`([^`\n]+)`", text)


def find_code_blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_reference_has_every_command_with_its_options():
    documented = {
        find_code_spans(row["Command"])[0]: find_code_spans(row["Options"])
        for row in iter_table_rows(read_document("commands"), "Command")
    }
    assert documented == {
        name: [
            option
            for parameter in command.params
            for option in parameter.opts
            if option.startswith("--") and option != "--verbose"
        ]
        for name, command in COMMANDS.items()
        if not command.hidden
    }


def test_the_reference_has_each_pipelines_deadline():
    script_deadlines = re.findall(
        r"^begin_pipeline (\w+) (\d+)", "".join(read_pipeline_scripts()), re.MULTILINE
    )
    documented = {
        find_code_spans(row["Pipeline"])[0]: row["Deadline"]
        for row in iter_table_rows(read_document("commands"), "Pipeline")
    }
    assert {
        name: int(text.split()[0]) * (60 if "hour" in text else 1) for name, text in documented.items()
    } == {name: int(minutes) for name, minutes in script_deadlines}


def read_pipeline_scripts():
    return [path.read_text() for path in (REPOSITORY_ROOT / "pipelines").glob("*.sh")]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_of_its_command(name):
    assert re.search(rf"Example:.*shelfsync {name}\b", COMMANDS[name].help, re.DOTALL)


def test_every_section_is_on_the_settings_page():
    assert {
        Config,
        ConnectionSettings,
        SourceSettings,
        MetafieldConfig,
        PriceConditions,
        TransformStep,
        *(section for sections in SECTIONS.values() for section in sections),
    } == {
        section
        for base in (ConfigSection, PriceConditions, ConnectionSettings, SourceSettings)
        for section in base.__subclasses__()
    }


@pytest.mark.parametrize(("name", "sections"), SECTIONS.items())
def test_the_reference_has_every_setting_and_its_default(name, sections):
    fields = {
        field.encode_name: field
        for section in reversed(sections)
        for field in msgspec.structs.fields(section)
    }
    text = read_document("configuration").split(f"\n## `{name}`")[1].split("\n## ")[0]
    assert fields.keys() <= set(find_code_spans(text))
    for row in iter_table_rows(text, "Key"):
        for key in find_code_spans(row["Key"]):
            default = fields[key].default
            if "Default" in row and default not in (None, "", msgspec.NODEFAULT):
                expected_text = json.dumps(default) if isinstance(default, str | bool) else str(default)
                assert row["Default"].strip("`") == expected_text, key


def test_the_example_configuration_and_each_fragment_are_valid():
    example_config = tomllib.loads(find_code_blocks(read_document("configuration"), "toml")[0])
    example_config["feeds"]["main"]["columns"] |= {"language": "Sprache", "category": "Warengruppe"}
    for text in (block for path in DOCUMENT_PATHS for block in find_code_blocks(path.read_text(), "toml")):
        fragment = tomllib.loads(text)
        feeds = fragment.get("feeds", {}) | {"example": example_config["feeds"]["main"]}
        assert msgspec.convert(example_config | fragment | {"feeds": feeds}, Config).feeds


def test_the_documented_sql_runs_and_finds_the_lowest_price(harness):
    harness.write_config("sku price", '[prices]\nbasis = "gross"').seed_inventory(A=1)
    for price in (8, 12):
        harness.write_feed(f"A;{price}")
        harness.run_pipelines("prices")
    (text,) = find_code_blocks(read_document("operations"), "sql")
    with closing(sqlite3.connect(harness.database_path)) as db:
        results = [db.execute(statement).fetchall() for statement in text.split("\n\n")]
    assert [("A", 8.0)] in results


@pytest.mark.parametrize("path", DOCUMENT_PATHS, ids=lambda path: path.name)
def test_links_and_anchors_exist(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [
        path.name for path in DOCUMENT_PATHS[1:] if f"(docs/{path.name})" not in DOCUMENT_PATHS[0].read_text()
    ] == []


def test_the_example_crontab_is_what_the_command_prints(harness):
    printed = harness("crontab").stdout.replace(f"'{harness.home}'", "/srv/shop")
    printed = re.sub(rf"'?{re.escape(sys.executable)}'?", "/opt/shelfsync/.venv/bin/python", printed)
    printed = re.sub(
        rf"'?{re.escape(str(REPOSITORY_ROOT))}(/pipelines/\w+\.sh)'?", r"/opt/shelfsync\1", printed
    )
    assert printed == (REPOSITORY_ROOT / "crontab.example").read_text()
