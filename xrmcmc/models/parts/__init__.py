"""The densities of a model that lack all or some of its likelihood."""
