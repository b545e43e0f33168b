"""A script that serves localstripe on loopback and prints the port.

It adds the list filter and the events that Stripe has and localstripe lacks.
"""

import socket

from aiohttp import web
from localstripe import resources, server

SECONDS_PER_DAY = 86_400


def add_creation_filter(resource_class):
    """Make the list endpoint of `resource_class` accept `created[gte]`."""
    list_all = resource_class._api_list_all

    def list_filtered(url, created=None, **parameters):
        result = list_all(url, **parameters)
        created_since = int(created["gte"]) if created else 0
        result._list = [record for record in result._list if record.created >= created_since]
        return result

    resource_class._api_list_all = list_filtered


def add_event(resource_class, method_name, event_type):
    """Make a method of `resource_class` emit an event of `event_type`."""
    original_method = getattr(resource_class, method_name)

    def call_and_emit_event(*arguments, **data):
        record = original_method(*arguments, **data)
        resources.Event(event_type, record)
        return record

    setattr(resource_class, method_name, call_and_emit_event)


async def backdate_records(request):
    """Move every record's creation time into the past, and delete the events."""
    for key, record in list(resources.store.items()):
        record.created -= int(request.match_info["days"]) * SECONDS_PER_DAY
        if key.startswith("event:"):
            del resources.store[key]
    return web.json_response({})


def main():
    # localstripe persists its store to a fixed path, which all processes on the machine would share.
    resources.Store.dump_to_disk = lambda _: None
    for resource_class in (resources.Customer, resources.Invoice, resources.Charge, resources.Refund):
        add_creation_filter(resource_class)
    add_event(resources.Refund, "_api_create", "refund.created")
    add_event(resources.Charge, "_api_update", "charge.updated")
    server.app.router.add_post("/_config/backdate/{days}", backdate_records)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(server.app, sock=listener, print=None)


if __name__ == "__main__":
    main()
