"""Choosing the elements that a picture shows, and reading their draws."""
