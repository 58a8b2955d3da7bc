"""Sphinx's settings for the API reference: sphinx-build -W -E docs/reference build/reference"""

import re
from dataclasses import is_dataclass

from sphinx.util.inspect import signature, stringify_signature
from sphinx.util.logging import getLogger

from neembed import __version__

project, release = "neembed", __version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
html_show_copyright = False
html_sidebars = {"**": ["localtoc.html", "searchfield.html"]}
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
autodoc_member_order = "groupwise"
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": "BaseException"}


def _format(_app, kind, name, _object, _options, lines):
    """Lines such as "dim: the width" become a definition list."""
    if not any(lines) and kind in ("class", "exception", "function", "method", "property"):
        getLogger(__name__).warning("%s has no docstring", name)
    entries = re.sub(r"(?m)^([a-z_]+(?:, [a-z_]+)*): ", r"`\1`\n    ", "\n".join(lines[1:]))
    lines[1:] = entries.split("\n")


def _signature(_app, kind, _name, member, *_found):
    """An estimator's `__new__` takes any keyword, to explain a wrong one. Its `__init__` has the real ones."""
    if kind == "class" and is_dataclass(member):
        return stringify_signature(signature(member.__init__, bound_method=True), show_annotation=False), None


def _is_parameter(_app, _kind, _name, member, _skip, _options):
    """A dataclass's fields are already in its signature."""
    return None if callable(member) or isinstance(member, property | classmethod) else True


def setup(app):
    app.connect("autodoc-process-docstring", _format)
    app.connect("autodoc-process-signature", _signature)
    app.connect("autodoc-skip-member", _is_parameter)
