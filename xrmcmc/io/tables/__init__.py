"""From a table of draws, in a file or a DataFrame, to a run."""
