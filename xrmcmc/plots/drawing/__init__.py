"""What the pictures share: the layout of a figure, its style, and curves."""
