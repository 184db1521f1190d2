"""What steps learn in warm-up."""
