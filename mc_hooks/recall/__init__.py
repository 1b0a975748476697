"""Search, and what each hook injects. Whatever `moments` imports runs in a hook: keep it light."""
