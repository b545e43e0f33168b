"""Request handlers for `serve_http` that list records in pages, in the styles of common APIs."""

import json
from urllib.parse import parse_qsl, urlsplit


def build_records(count):
    return [{"sku": f"S{index}", "qty": 1} for index in range(count)]


def get_query(request):
    return dict(parse_qsl(urlsplit(request.path).query))


class PagedApi:
    """Serves `records`, `page_size` at a time. `style` selects how a page refers to the next."""

    def __init__(self, style, records, page_size=50):
        self.style, self.records, self.page_size = style, records, page_size

    def __call__(self, request):
        query = get_query(request)
        first_number = 0 if self.style == "zero_based" else 1
        start = (int(query.get("page", first_number)) - first_number) * self.page_size
        if self.style in ("offset", "cursor"):
            start = int(query.get("skip" if self.style == "offset" else "pageToken", "0").removeprefix("a+/"))
        end, total = start + self.page_size, len(self.records)
        records = self.records[start:end]
        next_url = f"?page={end // self.page_size + 1}" if end < total else None
        headers = {"Link": f'<{next_url}>; rel="next"' if next_url and "link" in self.style else None}
        if self.style == "link_csv":
            body = "\ufeffsku;qty" + "".join(f"\n{record['sku']};{record['qty']}" for record in records)
        elif self.style == "xml":
            items = "".join(
                f"<item><sku>{item['sku']}</sku><qty>{item['qty']}</qty></item>" for item in records
            )
            body = f'<?xml version="1.0"?><list><next>{next_url or ""}</next><items>{items}</items></list>'
        else:
            envelope = {
                "next": {"next": next_url},
                "cursor": {"nextPageToken": f"a+/{end}"} if next_url else {},
                "total": {"meta": {"total": total}},
                "offset": {"total": total, "skip": start},
            }.get(self.style)
            body = json.dumps(records if envelope is None else {"items": records, **envelope})
        headers["ETag"] = f'"{hash(body)}"'
        if request.headers["If-None-Match"] == headers["ETag"]:
            return request.reply(304)
        return request.reply(200, body.encode(), headers)
