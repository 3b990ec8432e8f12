"""Pollers that play Lambda's event source mappings, written from AWS's documentation of them."""
