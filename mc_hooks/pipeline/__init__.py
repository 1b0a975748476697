"""Capture and extraction put together, and the processes that run them."""
