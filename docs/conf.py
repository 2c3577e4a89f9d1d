"""The manual as a site. Its sources are the pages that also read well in the repository."""

import re
from typing import Any

import elmcore

project, release = "elmcore", elmcore.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md"]
myst_heading_anchors = 3

html_theme, html_title = "furo", "elmcore"
html_show_copyright = html_copy_source = False

autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator, tuple, Exception"}
autodoc_typehints = "none"  # the docstrings say more than the annotations do
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]


def add_contents(app: Any, name: str, source: list[str]) -> None:
    """The README's table of pages is the site's contents."""
    if name != root_doc:
        return
    pages = re.findall(r"^\| \[.+?\]\((.+?\.md)\) \|", source[0], re.MULTILINE)
    source[0] += "\n```{toctree}\n:hidden:\n" + "\n".join(pages) + "\n```\n"


def is_routing(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """scikit-learn adds these methods to every estimator, and documents them itself."""
    return (
        skip or re.fullmatch(r"set_\w+_request|set_output|get_metadata_routing", name) is not None
    )


def setup(app: Any) -> None:
    app.connect("source-read", add_contents)
    app.connect("autodoc-skip-member", is_routing)
