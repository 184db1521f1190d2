"""Several runs in one Dataset: joining them, grouping them and taking them apart."""
