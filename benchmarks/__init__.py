"""Speed and quality, measured through the product's own doors. See docs/performance.md."""
