"""What the readers of tables share: text, column names, keys and reshaping."""
