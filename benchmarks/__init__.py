"""Speed and quality, measured through the product's own entry points. See docs/performance.md."""
