"""A customer's text stays text in every kind of order file."""

import csv
import io
import json

import pytest
from lxml import etree

from shelfsync.config.orders import OrdersConfig
from shelfsync.core.errors import ConfigError, ItemError
from shelfsync.core.installation import get_shipped_directory
from shelfsync.resources.orders.rendering import SAMPLE_ADDRESS, SAMPLE_LINE, SAMPLE_ORDER, OrderRenderer

HOSTILE_NAME = '=1+1\r\n"x",y;\'<&>{quantity}{{ 7 }}\\?:*~\x00'


def render_name(directory, name, **settings):
    renderer = OrderRenderer(OrdersConfig(destination="out", **settings), directory)
    return renderer.render_file(SAMPLE_ORDER, SAMPLE_ADDRESS | {"name": name}, [SAMPLE_LINE])


def render_template(directory, kind, source, name=HOSTILE_NAME, **settings):
    (directory / f"order.{kind}.j2").write_text(source)
    return render_name(directory, name, template=f"order.{kind}.j2", **settings)


@pytest.mark.parametrize(
    ("name", "expected_cell"),
    [
        (HOSTILE_NAME, "'=1+1 \"x\",y;'<&>{quantity}{{ 7 }}\\?:*~"),
        ("\t@SUM(A1)", "'@SUM(A1)"),
        ("-2+cmd|x", "'-2+cmd|x"),
        ("a;=1", "a;'=1"),
        ("a\u2028b", "a b"),
        ("+49 351 123-4", "+49 351 123-4"),
        ("O'Neil, Jr.", "O'Neil, Jr."),
    ],
)
def test_a_csv_cell_is_neither_a_formula_nor_a_row(tmp_path, name, expected_cell):
    content = render_name(tmp_path, name, columns={"Name": "{address.name}", "Menge": "{quantity}"})
    assert list(csv.reader(io.StringIO(content.decode()))) == [["Name", "Menge"], [expected_cell, "1"]]


@pytest.mark.parametrize(
    ("kind", "expected_text"),
    [
        ("csv", "'=1+1 'x' y '<&>{quantity}{{ 7 }}\\?:*~"),
        ("tsv", "'=1+1 'x',y;'<&>{quantity}{{ 7 }}\\?:*~"),
        ("txt", "'=1+1 \"x\",y;'<&>{quantity}{{ 7 }}\\?:*~"),
        ("edifact", '=1?+1 "x",y;?\'<&>{quantity}{{ 7 }}\\???:*~'),
        ("x12", '=1+1 "x",y;\'<& {quantity}{{ 7 }} ?   '),
        ("html", "=1+1 &#34;x&#34;,y;&#39;&lt;&amp;&gt;{quantity}{{ 7 }}\\?:*~"),
    ],
)
def test_a_template_escapes_for_its_kind(tmp_path, kind, expected_text):
    assert render_template(tmp_path, kind, "{{ address.name }}").decode() == expected_text


def test_xml_and_json_keep_the_text(tmp_path):
    expected_name = HOSTILE_NAME.replace("\r\n", " ").removesuffix("\x00")
    element = etree.fromstring(
        render_template(tmp_path, "xml", '<a b="{{ address.name }}">{{ address.name }}</a>')
    )
    assert element.text == element.get("b") == expected_name
    content = render_template(tmp_path, "json", '["{{ address.name }}", {{ address.name | tojson }}]')
    assert json.loads(content) == [expected_name] * 2


def test_a_substitute_for_a_missing_character_is_escaped_too(tmp_path):
    content = render_template(tmp_path, "edifact", "{{ address.name }}", "Łódź’s ＋ Müh", encoding="latin-1")
    assert content == "Lódz?'s ?+ Müh".encode("latin-1")
    with pytest.raises(ItemError, match="encoding latin-1 lacks"):
        render_template(tmp_path, "txt", "{{ address.name }}", "東京", encoding="latin-1")


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        ("<a>{{ adress.name }}</a>", "'adress' is undefined"),
        ("{% for %}", "line 1"),
        ("<a>", "not valid XML"),
    ],
)
def test_an_invalid_template_is_a_configuration_error(tmp_path, source, expected_text):
    with pytest.raises(ConfigError, match=expected_text):
        render_template(tmp_path, "xml", source)


def test_the_opentrans_example_names_the_customer_as_the_delivery_party():
    directory = get_shipped_directory("templates")
    root = etree.fromstring(render_name(directory, "A & B", template="opentrans.xml.j2"))
    party = root.find(".//{*}PARTY[{*}PARTY_ROLE='delivery']")
    assert party.findtext("{*}PARTY_ID") == root.findtext(".//{*}DELIVERY_IDREF")
    assert party.findtext("{*}ADDRESS/{*}NAME") == "A & B"
    with pytest.raises(ItemError, match=r"max_length\(50\)"):
        render_name(directory, "x" * 51, template="opentrans.xml.j2")
