-- Version 1 to 2. Frozen: released databases were migrated by exactly these statements.

-- How a product came to be in one of its products.collections. Without a row, by the source called shelfsync.
CREATE TABLE genre_picks (
    product_id INTEGER NOT NULL REFERENCES products ON DELETE CASCADE,
    collection_id INTEGER NOT NULL,
    source TEXT, -- the source that shelfsync picked it in; NULL if it was there already, and so is the merchant's
    PRIMARY KEY (product_id, collection_id)
) WITHOUT ROWID;

-- What the local classifier was sure of. It is never learned from, and an answer of the model comes before it.
CREATE TABLE genre_guesses (
    work TEXT PRIMARY KEY, -- as in genre_answers
    collections TEXT NOT NULL -- a JSON list of choices; [] is NO_MATCH
) WITHOUT ROWID;

-- Splits the table items into products, variants, levels and queue.

DROP TRIGGER cost_adopted;
DROP TRIGGER cost_moved;
DROP TABLE shown;
-- The first mark of each concern looks at everything.
DROP TABLE unmarked;
UPDATE meta SET value = '{"settings":null,"loads":{}}' WHERE key GLOB 'checkpoint:*';
CREATE TEMP TABLE old_costs AS SELECT coalesce(max(rowid), 0) AS newest FROM costs;
ALTER TABLE changes ADD location_id INTEGER NOT NULL DEFAULT 0;

-- What the shop has confirmed, or was read to have. Ids are Shopify's, and money is in cents.

CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL, -- its lead: the SKU whose content and queue entries stand for the whole product
    only_variant INTEGER NOT NULL CHECK (only_variant IN (0, 1)),
    created_at TEXT, -- NULL if adopted
    published INTEGER CHECK (published IN (0, 1)), -- NULL if publishing it is not ours to do
    our_tags TEXT, -- JSON: the tags that shelfsync added
    collections TEXT, -- JSON: ids of the collections that shelfsync put it in
    collections_why TEXT, -- for people
    import_id TEXT, -- its metafield shelfsync.sku, where this database saw it created
    work TEXT, -- as in genre_answers, when its collections were last marked
    filed_by TEXT -- a code for collections_why, for programs
);
CREATE INDEX products_by_filer ON products (filed_by) WHERE filed_by IS NOT NULL;

CREATE TABLE problems (
    code TEXT PRIMARY KEY,
    sentence TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO problems VALUES
    ('deleted', 'deleted in the shop; `shelfsync retry SKU` creates it again'),
    ('renamed', 'its variant has another SKU in the shop now'),
    ('shared', 'several variants in the shop share it, so none is written'),
    ('duplicated', 'another variant in the shop has it too, and is not written');

-- One row a SKU. It has no ids while it is not in the shop.
CREATE TABLE variants (
    sku TEXT PRIMARY KEY,
    product_id INTEGER REFERENCES products,
    variant_id INTEGER,
    inventory_item_id INTEGER,
    problem TEXT REFERENCES problems,
    -- The article that its page is known to show. The title is in the feed's words.
    barcode TEXT,
    title TEXT,
    is_tracked INTEGER NOT NULL DEFAULT 1,
    oversells INTEGER NOT NULL DEFAULT 0, -- set to go on selling at 0
    price INTEGER,
    compare_at INTEGER, -- 0 is none
    cost INTEGER,
    price_written_at TEXT,
    price_by_hand INTEGER, -- what the shop asks instead of price
    price_undone TEXT, -- the feed's 'price/compare-at/cost' that undo took back, as far as it mattered
    cost_quoted INTEGER, -- the feed's cost, or the shop's at adoption; its history is in costs
    content TEXT, -- contents.hash
    group_key TEXT, -- the group whose new SKUs join its product; blank while it becomes another article
    is_shown INTEGER, -- 0 while shelfsync hides it from its page; NULL is unknown
    is_draft INTEGER NOT NULL DEFAULT 0, -- added unpublished, so showing it is left to the merchant
    CHECK ((product_id IS NULL) = (variant_id IS NULL) AND (variant_id IS NULL) = (inventory_item_id IS NULL))
) WITHOUT ROWID;
CREATE INDEX variants_by_product ON variants (product_id);
CREATE INDEX variants_by_group ON variants (group_key) WHERE group_key IS NOT NULL;
CREATE UNIQUE INDEX variants_by_id ON variants (variant_id);
CREATE INDEX variants_with_problems ON variants (problem) WHERE problem IS NOT NULL;
CREATE INDEX variants_priced_by_hand ON variants (price_by_hand) WHERE price_by_hand IS NOT NULL;

CREATE TRIGGER cost_adopted AFTER INSERT ON variants WHEN new.cost_quoted IS NOT NULL BEGIN
    INSERT INTO costs VALUES (new.sku, strftime('%Y-%m-%d %H:%M:%f'), new.cost_quoted);
END;
CREATE TRIGGER cost_moved AFTER UPDATE OF cost_quoted ON variants WHEN new.cost_quoted IS NOT old.cost_quoted BEGIN
    INSERT INTO costs VALUES (new.sku, strftime('%Y-%m-%d %H:%M:%f'), new.cost_quoted);
END;

-- The ledger of docs/stock.md. It outlives a deleted variant.
CREATE TABLE levels (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    location_id INTEGER NOT NULL,
    feed TEXT NOT NULL, -- the supplier
    -- The shop, as last read or written.
    available INTEGER NOT NULL,
    committed INTEGER NOT NULL DEFAULT 0, -- open orders
    is_active INTEGER NOT NULL DEFAULT 1,
    seen_at TEXT NOT NULL DEFAULT '',
    written_at TEXT,
    -- The feed's number, as last taken into the ledger, and since when it stands.
    counted INTEGER CHECK (counted >= 0),
    counted_at TEXT,
    -- Copies that have left the shop, and that the feed still counts.
    unheard INTEGER NOT NULL DEFAULT 0 CHECK (unheard >= 0),
    unheard_since TEXT,
    is_unsure INTEGER NOT NULL DEFAULT 0, -- it may have lost copies in a time that we did not see
    hold_id INTEGER REFERENCES holds, -- once they have been unheard for a week
    -- Of several suppliers at one location, all but one are idle. An idle one has only its own orders.
    is_idle INTEGER NOT NULL DEFAULT 0 CHECK (NOT is_idle OR available = 0),
    -- While an idle one has some: of committed, the most that can be this supplier's, and the idle ones'.
    own_orders INTEGER NOT NULL DEFAULT 0,
    others_orders INTEGER NOT NULL DEFAULT 0,
    others_returns INTEGER NOT NULL DEFAULT 0, -- such orders that were cancelled, until that supplier has them
    moved_orders INTEGER NOT NULL DEFAULT 0, -- open orders at other locations, whose copies have moved here
    falls TEXT, -- JSON: the falls that acknowledged copies, and that may yet be taken back
    PRIMARY KEY (sku, location_id, feed)
) WITHOUT ROWID;
CREATE UNIQUE INDEX levels_shown ON levels (sku, location_id) WHERE NOT is_idle;
CREATE INDEX levels_unheard ON levels (unheard_since) WHERE unheard > 0;
CREATE INDEX levels_with_others_orders ON levels (sku) WHERE others_orders > 0;
CREATE INDEX levels_held ON levels (hold_id) WHERE hold_id IS NOT NULL;

-- Of a SKU that several suppliers offer, the one that was chosen from when on.
CREATE TABLE suppliers (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    since TEXT NOT NULL,
    feed TEXT NOT NULL,
    PRIMARY KEY (sku, since)
) WITHOUT ROWID;

-- The digest of each stock file, by which an old one is known when it comes again.
CREATE TABLE feed_files (
    feed TEXT NOT NULL,
    load INTEGER NOT NULL,
    digest TEXT NOT NULL,
    time TEXT NOT NULL,
    UNIQUE (feed, load)
);
CREATE INDEX feed_files_by_digest ON feed_files (digest);

-- One row for each piece of outstanding work. docs/architecture.md has a picture of the statuses.
CREATE TABLE queue (
    concern TEXT NOT NULL
        CHECK (concern IN ('stock', 'tracking', 'price', 'product', 'collections', 'page', 'visibility')),
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    pending TEXT, -- JSON, as in changes.new
    own_status TEXT NOT NULL CHECK (own_status IN ('pending', 'waiting', 'held', 'set_aside')),
    reason TEXT, -- a code, for programs
    why TEXT, -- a sentence, for people
    location_id INTEGER NOT NULL DEFAULT 0,
    rank INTEGER NOT NULL DEFAULT 2, -- the lowest is sent first
    claim TEXT, -- what a guard's or a person's verdict is about, where that is not the pending value
    feed TEXT NOT NULL DEFAULT '',
    suspect TEXT, -- the kind of mass that it may be part of; NULL once the guard or a person has let it pass
    sign TEXT, -- what it counts as in that mass
    mass_id INTEGER REFERENCES holds,
    hold_id INTEGER REFERENCES holds, -- its own hold, which outlives the approval of a mass
    is_approved INTEGER NOT NULL DEFAULT 0,
    since TEXT NOT NULL,
    change INTEGER, -- changes.id of a write whose outcome is not known yet
    status TEXT AS (CASE WHEN mass_id THEN 'held' WHEN suspect IS NOT NULL THEN 'unjudged' ELSE own_status END),
    PRIMARY KEY (sku, concern, location_id),
    CHECK (pending IS NOT NULL OR own_status IN ('waiting', 'set_aside')),
    CHECK ((hold_id IS NOT NULL) = (own_status = 'held'))
) WITHOUT ROWID;
CREATE INDEX queue_in_order ON queue (concern, status, rank);
CREATE INDEX queue_by_mass ON queue (mass_id) WHERE mass_id IS NOT NULL;
CREATE INDEX queue_of_suspects ON queue (concern, feed, suspect, mass_id, sign) WHERE suspect IS NOT NULL;
CREATE INDEX queue_by_hold ON queue (hold_id) WHERE hold_id IS NOT NULL;

-- SKUs that a mark must look at although their rows have not changed. Their entries are not sent until it has.
CREATE TABLE unmarked (
    concern TEXT NOT NULL,
    sku TEXT NOT NULL,
    PRIMARY KEY (concern, sku)
) WITHOUT ROWID;

-- What approve last listed.
CREATE TABLE shown (
    hold_id INTEGER NOT NULL,
    sku TEXT NOT NULL,
    claim TEXT NOT NULL,
    PRIMARY KEY (hold_id, sku, claim)
) WITHOUT ROWID;

-- The levels of shop_variants, at every location.
CREATE TABLE shop_levels (
    variant_id INTEGER NOT NULL REFERENCES shop_variants ON DELETE CASCADE,
    location_id INTEGER NOT NULL,
    available INTEGER NOT NULL,
    committed INTEGER NOT NULL,
    is_active INTEGER NOT NULL,
    moved_at TEXT NOT NULL,
    PRIMARY KEY (variant_id, location_id)
) WITHOUT ROWID;

-- Version 1 knew only on_hand. The read that follows counts what is missing from available as unheard.
INSERT INTO shop_levels
SELECT variant_id, key, json_extract(value, '$.on_hand'), 0, json_extract(value, '$.active'), json_extract(value, '$.moved')
FROM shop_variants, json_each(shop_variants.levels);
ALTER TABLE shop_variants DROP COLUMN levels;
ALTER TABLE shop_variants ADD plain_sku TEXT;
CREATE INDEX shop_variants_by_plain_sku ON shop_variants (plain_sku);

INSERT INTO meta SELECT 'watch', json_object('last_run', time, 'run_before', time, 'unseen_since', time)
FROM (SELECT coalesce(
    (SELECT json_extract(value, '$') FROM meta WHERE key = 'restored_from'),
    (SELECT max(started) FROM runs WHERE script = 'mark_stock'),
    strftime('%Y-%m-%d %H:%M:%f', 'now', '-7 days')
) AS time) WHERE EXISTS (SELECT 1 FROM items WHERE variant_id IS NOT NULL);
DELETE FROM meta WHERE key IN ('restored_from', 'shown_at');

INSERT INTO products
SELECT product_id, min(sku), max(only_variant), max(created_at), max(published_last),
    max(our_tags), max(collections_last), max(collections_why), iif(max(created_at), min(sku), NULL), NULL,
    CASE WHEN max(collections_why) = 'adopted, and already in one of the choices' THEN 'merchant'
         WHEN max(collections_why) = 'the model has not answered for it yet' THEN 'nothing_yet'
         WHEN max(collections_why) LIKE 'answer of %' THEN 'model'
         WHEN max(collections_why) IS NOT NULL THEN 'settings' END
FROM items WHERE product_id IS NOT NULL GROUP BY product_id;

INSERT INTO variants
SELECT sku, product_id, variant_id, inventory_item_id,
    CASE WHEN problem LIKE 'deleted%' THEN 'deleted' WHEN problem LIKE 'several%' THEN 'shared'
         WHEN problem IS NOT NULL THEN 'renamed' END,
    barcode, NULL, coalesce(tracking_last, '') NOT LIKE 'untracked%',
    coalesce((SELECT oversells FROM shop_variants WHERE variant_id = items.variant_id), 0),
    price_last, compare_at_last, cost_last, price_written_at, price_by_hand, price_undone, cost_quoted, product_last, NULL, NULL, 0
FROM items;
DELETE FROM costs WHERE rowid > (SELECT newest FROM old_costs);

CREATE TEMP TABLE old_stock AS
SELECT items.*, holds.kind, holds.mass, coalesce(stock_expected, stock_last, 0) AS available,
    CASE WHEN kind = 'lower in the shop' THEN stock_pending
         WHEN stock_last IS NOT NULL AND (created_at IS NOT NULL
             OR EXISTS (SELECT 1 FROM feed_rows WHERE feed = stock_feed AND sku = items.sku)) THEN max(stock_last, 0)
    END AS counted
FROM items LEFT JOIN holds ON holds.id = stock_hold
WHERE coalesce(stock_feed, created_at, stock_doubted, problem) IS NOT NULL;

-- A level at location 0 is moved to a real one once its SKU is in the shop.
INSERT INTO levels
SELECT sku, coalesce(location_id, 0), coalesce(stock_feed, ''), available, 0,
    coalesce(tracking_last, '') NOT LIKE '%unstocked',
    -- Our own write, or the creation of a product, is no movement that we did not see.
    coalesce(stock_written_at, created_at, ''), stock_written_at, counted,
    coalesce(stock_written_at, iif(created_at IS NULL, (
        SELECT moved_at FROM shop_levels WHERE variant_id = old_stock.variant_id AND location_id = old_stock.location_id
    ), NULL)),
    iif(stock_status IN ('held', 'waiting'), max(coalesce(counted, 0) - max(available, 0), 0), 0),
    coalesce(stock_since, strftime('%Y-%m-%d %H:%M:%f')),
    stock_doubted IS 1 OR (stock_doubted IS 2 AND counted IS NOT 0), NULL, 0, 0, 0, 0, 0,
    -- Version 1 did not count the copies that a zero acknowledged, so all that takes one back is unheard.
    iif((stock_doubted OR (stock_written_at IS NOT NULL AND stock_status IS NOT 'held')) AND counted = 0, json_array(json_object(
        'floor', 0, 'copies', 1000000000, 'at', coalesce(stock_written_at, strftime('%Y-%m-%d %H:%M:%f')),
        'load', coalesce((SELECT load FROM feed_rows WHERE feed = stock_feed AND sku = old_stock.sku), 0)
    )), NULL)
FROM old_stock;

UPDATE holds SET kind = 'other_article' WHERE kind = 'barcode';

CREATE TEMP TABLE old_queue (concern, sku, location_id, pending, status, why, hold, since, change, rank, claim, sign);
INSERT INTO old_queue
SELECT 'stock', sku, location_id,
    iif(stock_pending IS NULL, NULL, json_object('stock', stock_pending, 'number', stock_pending)),
    stock_status, stock_reason, stock_hold, stock_since, stock_change, iif(stock_pending = 0, 0, 2),
    iif(stock_pending = 0, iif(mass, kind, 'zeroed'), CAST(stock_pending AS TEXT)), kind
FROM old_stock WHERE location_id IS NOT NULL AND kind IS NOT 'lower in the shop'
UNION ALL
SELECT 'tracking', sku, location_id, json_object('tracking', 'ready'),
    tracking_status, tracking_reason, NULL, tracking_since, tracking_change, 2, NULL, NULL
FROM old_stock WHERE location_id IS NOT NULL AND (stock_status IS NULL OR tracking_change IS NOT NULL)
UNION ALL
SELECT 'price', sku, 0,
    iif(coalesce(price_pending, compare_at_pending, cost_pending) IS NULL, NULL,
        json_object('price', price_pending, 'compare_at', compare_at_pending, 'cost', cost_pending)),
    price_status, price_reason, price_hold, price_since, price_change, 2, NULL,
    CASE WHEN price_pending * 100 > price_last * 105 THEN 'up' WHEN price_pending * 100 < price_last * 95 THEN 'down' END
FROM items WHERE variant_id IS NOT NULL
UNION ALL
SELECT 'product', sku, 0,
    iif(product_pending IS NULL, NULL, json_object('product', product_pending, 'published', published_pending)),
    product_status, product_reason, product_hold, product_since, product_change, iif(variant_id, 0, 2), NULL,
    (SELECT kind FROM holds WHERE id = product_hold)
FROM items
UNION ALL
SELECT 'collections', sku, 0, iif(collections_pending IS NULL, NULL, json_object('collections', collections_pending)),
    collections_status, collections_reason, NULL, collections_since, collections_change, 2, NULL, NULL
FROM items;

INSERT INTO queue
SELECT old_queue.concern, sku, pending,
    CASE WHEN mass THEN 'pending' ELSE coalesce(status, 'waiting') END,
    CASE WHEN NOT mass THEN kind
         WHEN status = 'set_aside' THEN iif(pending IS NULL, 'unreadable', 'refused')
         WHEN why LIKE 'Shopify refused%' THEN 'refused'
         WHEN status = 'waiting' THEN iif(old_queue.concern = 'collections', 'unanswered', 'price_first')
         -- What undo has queued differs from the price that it took back.
         WHEN old_queue.concern = 'price' AND status = 'pending' AND EXISTS (
             SELECT 1 FROM items WHERE sku = old_queue.sku AND price_undone LIKE price_last || '/%') THEN 'undo'
    END,
    iif(mass, NULL, why), location_id, rank, claim, coalesce(feed, ''), iif(mass, kind, NULL), iif(mass, sign, NULL),
    iif(mass, hold, NULL), iif(NOT mass, hold, NULL), status IS 'pending', coalesce(since, ''), change
FROM old_queue LEFT JOIN holds ON holds.id = hold WHERE status IS NOT NULL OR change IS NOT NULL;

-- A new product's price goes with its content.
UPDATE contents SET content = json_set(content, '$.creation.price',
    json_object('price', price_pending, 'compare_at', compare_at_pending, 'cost', cost_pending))
FROM items WHERE hash = product_pending AND variant_id IS NULL;

UPDATE changes SET
    location_id = coalesce((SELECT location_id FROM items WHERE sku = changes.sku), 0),
    new = iif(concern = 'stock', json_set(new, '$.number', json_extract(new, '$.stock')), new)
WHERE outcome = 'sent' AND concern IN ('stock', 'tracking');

INSERT INTO feed_files
SELECT name, -1000000000 + log.id, substr(message, -37, 32), time FROM log JOIN feeds
ON message GLOB 'Feed *: kept a new file as *' AND substr(message, 6, length(name) + 1) = name || ':';

DROP TABLE old_costs;
DROP TABLE old_stock;
DROP TABLE old_queue;
DROP TABLE items;
-- One row a SKU, for people and their SQL. Stock is summed over locations. Each concern has:
--   _last     what Shopify has confirmed; NULL is unknown
--   _pending  what it should become
--   _status   NULL (nothing to do), pending, held, waiting, set_aside, or unjudged while a mark runs
--   _reason   why it is not simply pending
--   _hold     holds.id, while held
--   _since    when it joined the queue
--   _change   changes.id of a write whose outcome is not known yet
CREATE VIEW items AS SELECT
    variants.sku, product_id, variant_id, inventory_item_id,
    (SELECT sentence FROM problems WHERE code = problem) AS problem,
    barcode, only_variant, created_at, our_tags,

    coalesce(
        (SELECT sum(available) FROM levels WHERE sku = variants.sku AND variants.variant_id IS NOT NULL),
        (SELECT sum(available) FROM shop_levels WHERE variant_id = variants.variant_id)
    ) AS stock_last,
    (SELECT sum(coalesce(json_extract(pending, '$.stock'), available)) FROM levels
     LEFT JOIN queue ON (queue.sku, concern, queue.location_id) = (levels.sku, 'stock', levels.location_id)
     WHERE levels.sku = stock.sku AND NOT is_idle AND stock.pending IS NOT NULL) AS stock_pending,
    stock.status AS stock_status,
    iif(stock.mass_id, stock.suspect, stock.why) AS stock_reason,
    coalesce(stock.mass_id, stock.hold_id) AS stock_hold,
    stock.since AS stock_since,
    stock.change AS stock_change,
    (SELECT nullif(feed, '') FROM levels WHERE sku = variants.sku ORDER BY is_idle, available DESC, counted DESC) AS stock_feed,
    (SELECT location_id FROM levels WHERE sku = variants.sku ORDER BY is_idle, available DESC, counted DESC) AS location_id,
    (SELECT available FROM levels WHERE sku = stock.sku AND location_id = stock.location_id AND NOT is_idle)
        AS stock_expected,
    (SELECT max(written_at) FROM levels WHERE sku = variants.sku) AS stock_written_at,
    (SELECT 1 FROM levels WHERE sku = variants.sku AND (unheard > 0 OR is_unsure)) AS stock_doubted,

    iif(variant_id, coalesce(nullif(trim(
        iif(is_tracked, '', 'untracked') || iif(oversells, ' oversells', '')
        || iif(EXISTS (SELECT 1 FROM levels WHERE sku = variants.sku AND NOT is_active AND available > 0), ' unstocked', '')
    ), ''), 'ready'), NULL) AS tracking_last,
    json_extract(tracking.pending, '$.tracking') AS tracking_pending,
    tracking.status AS tracking_status,
    iif(tracking.mass_id, tracking.suspect, tracking.why) AS tracking_reason,
    coalesce(tracking.mass_id, tracking.hold_id) AS tracking_hold,
    tracking.since AS tracking_since,
    tracking.change AS tracking_change,

    price AS price_last, compare_at AS compare_at_last, cost AS cost_last,
    json_extract(pricing.pending, '$.price') AS price_pending,
    json_extract(pricing.pending, '$.compare_at') AS compare_at_pending,
    json_extract(pricing.pending, '$.cost') AS cost_pending,
    pricing.status AS price_status,
    iif(pricing.mass_id, pricing.suspect, pricing.why) AS price_reason,
    coalesce(pricing.mass_id, pricing.hold_id) AS price_hold,
    pricing.since AS price_since,
    pricing.change AS price_change,
    price_written_at, cost_quoted, price_by_hand, price_undone,

    content AS product_last, published AS published_last,
    json_extract(product.pending, '$.product') AS product_pending,
    json_extract(product.pending, '$.published') AS published_pending,
    product.status AS product_status,
    iif(product.mass_id, product.suspect, product.why) AS product_reason,
    coalesce(product.mass_id, product.hold_id) AS product_hold,
    product.since AS product_since,
    product.change AS product_change,

    collections AS collections_last,
    json_extract(filing.pending, '$.collections') AS collections_pending,
    filing.status AS collections_status,
    iif(filing.mass_id, filing.suspect, filing.why) AS collections_reason,
    coalesce(filing.mass_id, filing.hold_id) AS collections_hold,
    filing.since AS collections_since,
    filing.change AS collections_change,
    collections_why
FROM variants
LEFT JOIN products ON products.id = product_id
LEFT JOIN queue AS stock ON stock.sku = variants.sku AND stock.concern = 'stock'
    AND stock.location_id = (SELECT min(location_id) FROM queue WHERE sku = variants.sku AND concern = 'stock')
LEFT JOIN queue AS tracking ON tracking.sku = variants.sku AND tracking.concern = 'tracking'
    AND tracking.location_id = (SELECT min(location_id) FROM queue WHERE sku = variants.sku AND concern = 'tracking')
LEFT JOIN queue AS pricing ON pricing.sku = variants.sku AND pricing.concern = 'price' AND pricing.location_id = 0
LEFT JOIN queue AS product ON product.sku = variants.sku AND product.concern = 'product' AND product.location_id = 0
LEFT JOIN queue AS filing ON filing.sku = variants.sku AND filing.concern = 'collections' AND filing.location_id = 0;

-- The rows of each feed's last file that its filters leave out, so that `explain` can say so.
CREATE TABLE left_out (
    id INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    digest INTEGER NOT NULL, -- the record's, as in the load's index
    sku TEXT NOT NULL,
    barcode TEXT NOT NULL,
    title TEXT NOT NULL,
    why TEXT NOT NULL,
    UNIQUE (feed, digest)
);

-- Fields that the feed has changed, and that were left as the merchant had edited them.
CREATE TABLE edits (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    field TEXT NOT NULL, -- a key of the content
    written TEXT NOT NULL, -- JSON: the feed's value that the merchant replaced
    since TEXT NOT NULL,
    PRIMARY KEY (sku, field)
) WITHOUT ROWID;

-- The group of each row that has one, whether its SKU is in the shop or not.
CREATE TABLE group_rows (
    sku TEXT PRIMARY KEY,
    key TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX group_rows_by_key ON group_rows (key);

-- Where each row stood in the last file that added one: 32-bit numbers, indexed by feed_rows.id.
CREATE TABLE row_orders (
    feed TEXT PRIMARY KEY,
    places BLOB NOT NULL
);

-- Whether a variant is shown on its page depends on its stock.
CREATE TRIGGER level_saved AFTER INSERT ON levels WHEN EXISTS (
    SELECT 1 FROM variants JOIN products ON id = product_id
    WHERE sku = new.sku AND group_key IS NOT NULL AND NOT only_variant
) BEGIN
    INSERT OR IGNORE INTO unmarked VALUES ('visibility', new.sku);
END;

-- SKUs that are in neither the shop nor a feed, and the night that first found them so.
CREATE TABLE departed (
    sku TEXT PRIMARY KEY,
    since TEXT NOT NULL
) WITHOUT ROWID;

-- Each product's page, as the nightly run last read it.
CREATE TABLE shop_pages (
    product_id INTEGER PRIMARY KEY,
    title TEXT NOT NULL,
    has_image INTEGER NOT NULL,
    is_published INTEGER NOT NULL,
    is_tagged_hidden INTEGER NOT NULL,
    our_images INTEGER NOT NULL DEFAULT 0 -- without an image: how many of ours were then taken to be on it
);

-- Sold-out products that shelfsync has taken off the storefront, or is about to.
CREATE TABLE hidden (
    product_id INTEGER PRIMARY KEY REFERENCES products ON DELETE CASCADE,
    is_overruled INTEGER NOT NULL DEFAULT 0 -- the merchant has put it back, so it stays until it sells out anew
);

-- The files that were fetched and not yet loaded. The lowest id is the oldest.
CREATE TABLE waiting_files (
    id INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    file TEXT NOT NULL,
    UNIQUE (feed, file)
);

INSERT OR IGNORE INTO waiting_files (feed, file)
SELECT name, value FROM feeds, json_each(feeds.waiting_files) ORDER BY name, key;
ALTER TABLE feeds DROP COLUMN waiting_files;
