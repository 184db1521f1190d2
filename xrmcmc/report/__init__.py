"""The HTML page behind `run.mcmc.report`. Its module loads Matplotlib and Jinja2."""
