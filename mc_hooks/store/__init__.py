"""All SQL. `db`, `news`, `projects` and `recall` are on the hooks' path: keep them light."""
