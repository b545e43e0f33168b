"""Sales, payments and margins (docs/sales.md). The catalogue sync does not depend on this package."""
