"""Many independent runs from one call."""
