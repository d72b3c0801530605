"""The package's templates and static files, for the dashboard and for the report."""

from importlib.resources import files

import jinja2


def static_file(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


def new_environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
