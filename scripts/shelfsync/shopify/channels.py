"""Resolves the names of sales channels to their publications."""

from collections.abc import Iterable

from shelfsync.core.errors import ConfigError
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import parse_gid


class ChannelDirectory:
    """The shop's sales channels, by name, handle or publication id."""

    def __init__(self, shop: ShopifyClient) -> None:
        self._publications = list(shop.fetch_all_pages("Channels"))

    def get_publication_ids(self, names: Iterable[str], *, is_required: bool = True) -> dict[str, str]:
        """Return each name's publication id, omitting the Online Store, which is published separately.

        If a name matches no single channel, raise `ConfigError` if `is_required`, and otherwise omit it.
        """
        ids_by_name = {}
        for name in names:
            matches = [node for node in self._publications if name.casefold() in _list_keys(node)]
            if len(matches) == 1 and "online_store" not in _list_keys(matches[0]):
                ids_by_name[name] = matches[0]["id"]
            elif len(matches) != 1 and is_required:
                choices = ", ".join(map(_format_publication, matches or self._publications))
                raise ConfigError(
                    f"products.channels has {name!r}, which matches {len(matches)} of the shop's sales "
                    f"channels: use the name or the id of one of {choices}."
                )
        return ids_by_name


def _list_channels(publication: JsonObject) -> list[JsonObject]:
    connection = publication["channels"] or (publication["catalog"] or {}).get("apps")
    return list(connection["nodes"]) if connection else []


def _list_keys(publication: JsonObject) -> list[str]:
    names = [node[key] or "" for node in _list_channels(publication) for key in ("name", "handle")]
    return [key.casefold() for key in (*names, publication["id"], parse_gid(publication["id"]))]


def _format_publication(publication: JsonObject) -> str:
    names = "/".join(node["name"] for node in _list_channels(publication))
    return f"{names!r} ({parse_gid(publication['id'])})"
