"""Sphinx's settings for the reference: ``sphinx-build -W docs/reference build/reference``."""

from bayes_gbs import __version__ as version  # noqa: F401

project = "bayes-gbs"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "any"  # So that a name in single backticks must exist.
add_module_names = False
html_show_copyright = False
html_sidebars = {"**": ["localtoc.html"]}
toc_object_entries_show_parents = "hide"
napoleon_custom_sections = [("Attributes", "params_style")]  # Several names may share a description.
strip_signature_backslash = True  # For names that end in an underscore.
napoleon_use_rtype = False
napoleon_use_param = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    # What a class has from one of these is described there, or by scikit-learn.
    "inherited-members": "Loop, Belief, tuple, BaseEstimator, ClassifierMixin, _MetadataRequester",
}


def setup(app):
    """scikit-learn adds a method ``set_..._request`` to each estimator, which only its own manual explains."""
    app.connect("autodoc-skip-member", lambda app, what, name, *_: name.endswith("_request") or None)
