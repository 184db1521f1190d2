"""Cross-validation by sampling the model again without some of its observations."""
