"""All SQL. `connection`, `projects` and `recall` are on the hooks' path: keep them light."""
