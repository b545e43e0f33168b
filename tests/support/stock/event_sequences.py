"""Event sequences for one SKU, each with the expected sellable quantity at its end.

A stock run follows each event. The events are:

- A number: the feed's quantity. The first one is also the shop's initial quantity.
- `gone`, `blank`: the feed's row is missing, or its quantity cell is empty.
- `sell`, `ship`, `cancel`: an order for one unit is placed, fulfilled or cancelled in the shop.
- `day`: `DAY_EVENT_DAYS` with two new files in which another row has changed, and then the nightly run.
"""

DAY_EVENT_DAYS = 1.1

# The events, the quantity with the default booking delay, and the quantity with `booking_delay_hours = 0`.
EVENT_SEQUENCES = [
    ("1 sell", 0, 0),
    ("1 sell ship day day day day day day day day", 0, 0),
    ("1 sell ship gone 1 day day day", 0, 0),
    ("1 sell ship blank 1", 0, 0),
    ("1 sell ship 0 day 1", 0, 1),
    ("1 sell ship 0 day 1 day day", 1, 1),
    ("1 0 1", 1, 1),
    ("3 sell ship 4 day day day", 3, 3),
    ("3 sell 2", 1, 1),
    ("3 sell ship 2", 1, 2),
    ("3 sell ship 2 day day day", 2, 2),
    ("2 sell 1 ship day", 0, 1),
    ("1 sell cancel", 1, 1),
    ("1 sell 0 cancel", 0, 0),
    ("1 sell 0 cancel 1", 1, 1),
    ("1 blank", 0, 0),
    ("1 blank 1", 1, 1),
    ("1 sell ship 0 1", 0, 0),
    ("1 sell gone ship 1", 0, 0),
    ("3 sell ship 0 2", 1, 2),
]
