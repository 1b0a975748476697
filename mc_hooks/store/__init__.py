"""All SQL lives here. `connection`, `projects` and `recall` are on the hooks' path: keep them light."""
