"""`pause` and `resume`: take a supplier's stock off sale, and put it back."""

from shelfsync.core.errors import ConfigError
from shelfsync.offers.off_sale import get_off_sale_feeds
from shelfsync.store import feed_pauses
from shelfsync.store.context import RunContext

_START_HINT = "To start one now: `shelfsync run stock`."


def pause_feed(run: RunContext, name: str) -> str:
    """Pause the supplier or the single feed `name`, and return a message for the operator."""
    subject = _describe_stock_source(run, name)
    config = run.config
    stock_feeds = config.get_feeds_with_field("quantity")
    feed_names = [
        feed_name for feed_name in stock_feeds if name in (feed_name, config.get_supplier_name(feed_name))
    ]
    feed_pauses.save_pause(run, name, feed_names)
    run.log.info(f"Paused {subject}.")
    return f"The next stock run takes the stock of {subject} off sale. {_START_HINT}"


def resume_feed(run: RunContext, name: str) -> str:
    """End a pause, and return a message for the operator. A removed feed can be resumed too."""
    if not feed_pauses.is_feed_paused(run, name):
        subject = _describe_stock_source(run, name)
        message = f"{subject[0].upper()}{subject[1:]} is not paused."
    else:
        feed_pauses.delete_pause(run, name)
        run.log.info(f"Resumed {_describe_name(run, name)}.")
        message = f"The next stock run follows {_describe_name(run, name)} again. {_START_HINT}"
    for feed_name, cause in get_off_sale_feeds(run).items():
        if name in (feed_name, run.config.get_supplier_name(feed_name)):
            if cause.is_paused:
                return f"The stock stays off sale: {cause.message}."
            return f"Feed {feed_name} is not paused now, but its stock stays off sale: {cause.message}."
    return message


def _describe_name(run: RunContext, name: str) -> str:
    is_supplier = any(feed.supplier == name for feed in run.config.feeds.values())
    return f"{'supplier' if is_supplier else 'feed'} {name}"


def _describe_stock_source(run: RunContext, name: str) -> str:
    """Return "supplier NAME" or "feed NAME". Raise `ConfigError` if `name` has no quantities."""
    config = run.config
    names = dict.fromkeys(
        [*config.list_suppliers_with_field("quantity"), *config.get_feeds_with_field("quantity")]
    )
    if name not in names:
        remedy = f"name one of {', '.join(names)}" if names else "no feed maps a quantity"
        raise ConfigError(f"{name!r} is not a feed with quantities, nor the supplier of one: {remedy}.")
    return _describe_name(run, name)
