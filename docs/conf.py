"""Settings for the manual as a site: `sphinx-build -W docs build/site`.

The pages are plain Markdown, so that they read well on a Git host too. What only Sphinx understands is added here:
the sidebar comes from the tables of index.md, and the docstrings from the names in the tables of api.md.
"""

import inspect
import re
from operator import attrgetter

import xrmcmc
import xrmcmc.plots

project = "xrmcmc"
release = xrmcmc.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = f"xrmcmc {release}"
html_show_copyright = False
smartquotes_action = "D"  # Dashes only. Quotes stay straight, since docstrings put Python's strings in them.
myst_heading_anchors = 4

default_role = "py:obj"  # A `name` in a docstring links to that call, if there is one.
add_module_names = False
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

SECTION = re.compile(r"^(?=## )", re.MULTILINE)
PAGE_ROW = re.compile(r"^\| \[.*?\]\(([\w-]+)\.md\)", re.MULTILINE)
CALL_ROW = re.compile(r"^\| `([\w.]+)` \|", re.MULTILINE)


def with_sidebar(section):
    """A section of index.md, with a hidden table of contents for the pages in its table."""
    if not (pages := PAGE_ROW.findall(section)):
        return section
    caption = section.splitlines()[0].removeprefix("## ")
    return "\n".join([section, "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", "", ""])


def module_of(name):
    return xrmcmc.plots if name.startswith("Plots") else xrmcmc


def directive(name):
    module = module_of(name)
    call = attrgetter(name)(module)
    if inspect.isclass(call):
        kind = "class"
    elif "." in name:
        kind = "property" if isinstance(call, property) else "method"
    else:
        kind = "function"
    return f".. auto{kind}:: {module.__name__}::{name}\n"


def with_docstrings(section):
    """A section of api.md, with the docstring of each call in its tables, and a link to it from the call's row."""
    if not (names := CALL_ROW.findall(section)):
        return section
    linked = CALL_ROW.sub(lambda row: f"| {{py:obj}}`{row[1]} <{module_of(row[1]).__name__}.{row[1]}>` |", section)
    return "\n".join([linked, "```{eval-rst}", *map(directive, names), "```", "", ""])


def expand(app, page, source):
    if change := {"index": with_sidebar, "api": with_docstrings}.get(page):
        source[0] = "".join(map(change, SECTION.split(source[0])))


def link_to_draws(app, kind, name, call, options, lines):
    """The plots' docstrings name methods of `Draws`, which Sphinx would look for in their own module."""
    lines[:] = [re.sub(r"(?<!`)`(Draws\.\w+)`", r"`\1 <xrmcmc.\1>`", line) for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", link_to_draws)
    app.connect("source-read", expand)
