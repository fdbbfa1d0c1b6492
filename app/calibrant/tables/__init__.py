"""A user's file, read as checked columns. `log.open_log` is the way in; it needs DuckDB."""
