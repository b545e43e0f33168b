-- Each product's storefront state, as the nightly run last exported it.
CREATE TABLE shop_pages (
    product_id TEXT NOT NULL PRIMARY KEY,
    title TEXT NOT NULL,
    has_image INTEGER NOT NULL,
    is_published INTEGER NOT NULL,
    is_tagged_hidden INTEGER NOT NULL,
    our_images INTEGER NOT NULL DEFAULT 0 -- without an image: how many added images it was expected to have
);

-- Sold-out products that shelfsync has taken off the storefront, or is about to.
CREATE TABLE hidden_products (
    product_id TEXT NOT NULL PRIMARY KEY REFERENCES products ON DELETE CASCADE,
    is_overruled INTEGER NOT NULL DEFAULT 0 -- the merchant republished it, so it stays until it sells out again
);
