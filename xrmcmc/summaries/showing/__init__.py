"""How the numbers and names of a table become text."""
