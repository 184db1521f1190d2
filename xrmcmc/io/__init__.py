"""Reading and writing runs."""
