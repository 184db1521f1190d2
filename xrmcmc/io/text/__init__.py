"""From the bytes of a text file to its lines, column names and cells."""
