"""Speed and quality, measured through the product's own entry points. See README.md."""
