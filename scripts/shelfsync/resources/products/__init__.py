"""Creates products and variants, and keeps their content equal to the feeds.

Marking: `fields` defines each field, `desired_content` builds a SKU's content from feed rows, `rules` decides
its pending change, and `mark` stores it. Applying: `writer` hands each change to `creation`, `add_variants`
or `updater`. An update reads `remote_content`, decides each field in `merge`, and sends `update_steps`.
"""
