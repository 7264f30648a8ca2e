"""The schema, and the only code that knows table names."""
