"""The report as one HTML file, which needs no script and no network."""

from supervisor.operations.report.page import Page
from supervisor.web.resources import new_environment, static_file


def render_html(page: Page) -> str:
    document = new_environment().get_template("report.html").render(page=page, theme=static_file("theme.css"))
    # It reaches its file through standard output, whose encoding need not be the one that it declares.
    return document.encode("ascii", "xmlcharrefreplace").decode()
