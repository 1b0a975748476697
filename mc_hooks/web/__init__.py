"""The console and the HTTP API: thin doors behind one guard."""
