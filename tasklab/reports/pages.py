"""Self-contained HTML pages, in which every value is escaped."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_TEMPLATES = Path(__file__).with_name("templates")


def render_page(template: str | Path, **values: Any) -> str:
    """`template` is a file's path, or its name in templates/."""
    environment = Environment(
        loader=FileSystemLoader([(_TEMPLATES / template).parent, _TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(Path(template).name).render(values)
