"""Sends each order to its suppliers, and turns their shipment notices into fulfillments."""
