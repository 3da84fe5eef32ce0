"""Sphinx's settings. The source directory is the project's root, so that the pages' relative links work unchanged."""

from importlib import metadata

project = "spklib"
author = "the spklib contributors"
release = metadata.version("spklib")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.viewcode", "numpydoc"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md", "data/README.md", "report/README.md"]
myst_heading_anchors = 3

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types, with shapes and units
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = f"spklib {release}"
html_show_copyright = False
html_copy_source = False
