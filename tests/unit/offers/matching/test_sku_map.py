import pytest

from shelfsync.core.errors import ConfigError
from shelfsync.offers.matching.sku_map import SkuMap


def read_skus(tmp_path, content, number="b1"):
    path = tmp_path / "map.csv"
    path.write_bytes(content)
    return SkuMap(path).list_skus(number)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"supplier_sku,sku\nb1,0017\n", ["0017"]),
        (b'\xef\xbb\xbf"SKU";"title";"Supplier_SKU"\r\n"X";"a;b";" b1 "\r\n', ["X"]),
        (b"supplier_sku\tsku\nB1\tX\n", ["X"]),
        (b"supplier_sku,sku\nB1,X\nb1,Y\n", ["Y"]),
        (b"supplier_sku,sku\nb1,X\nb1,X\nb1,Y\n", ["X", "Y"]),
        (b"supplier_sku,sku\nb1,\nb1\n\n", []),
    ],
)
def test_skus_of_a_number(tmp_path, content, expected):
    assert read_skus(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        (b"", "needs the columns supplier_sku and sku"),
        (b"b1,X\n", "needs the columns supplier_sku and sku"),
        (b"supplier_sku,sku\n\xe4,X\n", "not UTF-8"),
        (b'supplier_sku,sku\nb1,"X\nb2,Y\n', "malformed in line 3"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, content, expected_text):
    with pytest.raises(ConfigError, match=expected_text):
        read_skus(tmp_path, content)
