"""The console and the HTTP API: thin entry points behind one guard."""
