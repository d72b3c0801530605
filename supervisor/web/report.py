"""The report as one HTML file, which needs no script and no network."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from supervisor.operations.report.page import Page


def render_html(page: Page) -> str:
    templates = Environment(
        loader=PackageLoader("supervisor.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    theme = files("supervisor.web").joinpath("static/theme.css").read_text(encoding="utf-8")
    document = templates.get_template("report.html").render(page=page, theme=theme)
    # It reaches its file through standard output, whose encoding need not be the one that it declares.
    return document.encode("ascii", "xmlcharrefreplace").decode()
