"""Matches a header to a field word by word, so that `precio_con_iva` and `ProductStockQty` need no entry.

A header names a field if it has one of the field's words, and all its other words are neutral. With another
word, as in `precio_compra` or `min_qty`, it only mentions the field.
"""

import re
import unicodedata
from functools import cache, lru_cache

# In a field's words, earlier ones are better.
_WORDS_BY_FIELD = {
    "list_price": "rrp msrp uvp listino adviesprijs ppc pvpr ррц",
    "cost": "cost costo coste custo inkoopprijs inkoop compra achat acquisto zakupu alis закупочная",
    "sku": "sku artikelnummer artnr varenummer varenr tuotenumero cikkszam articul артикул sifra indeks "
    "referencia referenza reference ref codigo codice cod kod kodu koodi code код κωδικος symbol",
    "quantity": "stock bestand lagerbestand voorraad estoque existencia existencias giacenza stoc stok "
    "sklad skladem zasoba zaliha stan keszlet saldo lagersaldo остаток остатки залишок αποθεμα inventory "
    "quantity qty qte qta qtd qtde quantite quantita quantidade cantidad cantitate aantal antal ilosc "
    "mnozstvi pocet kolicina miktar adet adedi количество кількість ποσοτητα disponibilita",
    "price": "price preis prix precio prezzo preco pret prijs pris cena cijena hinta kaina fiyat fiyati pvp "
    "harga цена ціна τιμη",
    "title": "title titel titre titulo titolo tytul name nom nombre nome naam navn namn nazwa nazev nazov "
    "naziv nume denumire designation libelle omschrijving benamning adi название наименование назва",
    "barcode": "ean gtin barcode barkod upc isbn штрихкод",
    "description": "description desc descripcion descrizione descricao descriere beschrijving beskrivning "
    "beskrivelse opis popis aciklama описание",
    "vendor": "brand marca marque marka merk fabricante fabricant producent producer vyrobce бренд "
    "производитель",
    "category": "category cat categorytext categoria categorie kategoria kategori категория",
}
_NEUTRAL_WORDS = (
    "product products item article artikel art variant produit producto prodotto produto produs produktu "
    "produkt articulo articolo urun товара товар de del di do du da d la of in en na w z s"
)
_NEUTRAL_WORDS_BY_FIELD = {
    "sku": "no nr num number interno interne internal supplier stok stock",
    "quantity": "available avail free total current actual atual level count on hand units pcs ks szt "
    "disponible disponibile disponivel magazynowy miktari",
    "price": "with without incl inc excl ex inkl exkl con com sin sem avec bez vat tax mwst iva tva btw dph "
    "moms gst kdv ttc ht net gross netto brutto neto unit unitario unitaire final retail selling sell sales "
    "venta vente venda vendita vanzare verkoop satis sprzedazy розничная eur euro usd gbp chf pln czk sek "
    "ron",
    "barcode": "code codigo codice kod cod",
}
_WORD_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# These letters have no decomposition.
_BASE_LETTERS = str.maketrans("łıøđ", "liod")


@lru_cache(maxsize=5000)
def split_header_words(header: str) -> tuple[str, ...]:
    """Return the words and numbers of `header` in lower case, without accents."""
    text = unicodedata.normalize("NFKD", _WORD_BOUNDARY_PATTERN.sub(" ", header).casefold())
    text = "".join(character for character in text if not unicodedata.combining(character))
    return tuple(re.findall(r"[^\W\d_]+|\d+", text.translate(_BASE_LETTERS)))


@cache
def _list_field_words(field: str) -> tuple[str, ...]:
    return split_header_words(_WORDS_BY_FIELD.get(field, ""))


@cache
def _get_allowed_words(field: str) -> frozenset[str]:
    text = f"{_NEUTRAL_WORDS} {_NEUTRAL_WORDS_BY_FIELD.get(field, '')}"
    if field in ("list_price", "cost"):
        text += f" {_WORDS_BY_FIELD['price']} {_NEUTRAL_WORDS_BY_FIELD['price']}"
    neutral_words = split_header_words(text)
    return frozenset([*neutral_words, *_list_field_words(field)])


def rank_header_words(field: str, header: str) -> int | None:
    """Return the rank of the best word with which `header` names `field`, or None. Lower is better."""
    words = split_header_words(header)
    if not _get_allowed_words(field).issuperset(words):
        return None
    return next((rank for rank, word in enumerate(_list_field_words(field)) if word in words), None)


def mentions_field(field: str, header: str) -> bool:
    """Return whether any word of `header` is one for `field`."""
    return not set(split_header_words(header)).isdisjoint(_list_field_words(field))
