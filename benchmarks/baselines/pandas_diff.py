"""Reads the feed's two columns, merges them with the state table, and stores what differs.

Usage: pandas_diff.py FEED STATE
"""

import sqlite3
import sys

import pandas as pd

feed = pd.read_csv(sys.argv[1], usecols=["sku", "quantity"], dtype={"sku": str})
with sqlite3.connect(sys.argv[2]) as db:
    merged = pd.read_sql("SELECT sku, last FROM stock", db).merge(feed, on="sku", how="left").fillna(0)
    changed = merged[merged["last"] != merged["quantity"]]
    db.executemany("UPDATE stock SET pending = ? WHERE sku = ?", changed[["quantity", "sku"]].values.tolist())
