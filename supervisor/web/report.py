"""The report as one HTML file, which needs no script and no network."""

from supervisor.operations.report.page import Page
from supervisor.web.prose import with_commands
from supervisor.web.resources import new_environment, static_file


def render_html(page: Page) -> str:
    environment = new_environment()
    environment.filters["with_commands"] = with_commands  # only for sentences that quote no card
    document = environment.get_template("report.html").render(page=page, theme=static_file("theme.css"))
    # It reaches its file through standard output, whose encoding need not be the one that it declares.
    return document.encode("ascii", "xmlcharrefreplace").decode()
