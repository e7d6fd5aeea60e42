"""What exists only inside a module. componentize-py imports `app` once, at build time, and keeps a snapshot of that."""
