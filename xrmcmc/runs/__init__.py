"""What makes a Dataset a run, and the steps that turn one run into another."""
