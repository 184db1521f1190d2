"""PyMC's models as targets. Only `recognition` can be imported without PyMC."""
