"""Which packages a file's text imports.

Each pattern matches comments and strings as well as imports, and captures only the imports: what a comment or a
string holds is thus stepped over. Every closing mark is optional, so that an unclosed one is never scanned twice.
"""

import re

from supervisor.stack.traversal.survey import Ecosystem

_REACH = 300  # how far after its keyword an import may name its package

_BLOCK = r"/\*(?>(?:[^*]++|\*(?!/))*)(?:\*/)?"
_COMMENT = rf"//[^\n]*+|{_BLOCK}"
_STRING = r"""'(?>(?:[^'\\\n]++|\\.)*)'?|"(?>(?:[^"\\\n]++|\\.)*)"?"""
_TEMPLATE = r"`(?>(?:[^`\\]++|\\.)*)`?"
_REGEX = r"/(?:(?<=[=(,:]/)|(?<=[=,:&|] /)|(?<=return /))(?>(?:[^/\\\n]++|\\.)*)/?"
_MARKUP_COMMENT = r"<!--.*?(?:-->|\Z)"
_NAME = r"((?:@[\w.-]++/)?\w[\w.-]*+)"
_CALL = rf"\s*+\(\s*+(?:(?:{_COMMENT})\s*+){{0,4}}['\"`]"
_REST = r"[^'\"`\n]*+['\"`]?"
_IMPORT = (
    rf"from(?<![\w$.]from)\s*+['\"]{_NAME}{_REST}"
    rf"|import(?<![\w$.]import)(?:\s*+['\"]|{_CALL}){_NAME}{_REST}"
    rf"|require(?<![\w$.]require)(?:\.resolve)?{_CALL}{_NAME}{_REST}"
)
_AT_RULE = rf"@(?:import|use|forward|plugin)\s*+(?:url\(|\(\w+\)\s*+)?['\"]~?(?:pkg:)?{_NAME}{_REST}"
_INERT = f"{_COMMENT}|{_REGEX}|{_STRING}|{_TEMPLATE}"

_SCRIPT = re.compile(f"{_IMPORT}|{_INERT}", re.S)
_CONFIG = re.compile(rf"['\"]{_NAME}(?:/[\w./-]*+)?['\"]|\b(\w++)(?=\s*+:)|{_INERT}", re.S)
_COMPONENT = re.compile(f"{_IMPORT}|{_AT_RULE}|{_MARKUP_COMMENT}|{_INERT}", re.S)
_STYLE = re.compile(rf"{_AT_RULE}|url\([^)\n]*+|{_COMMENT}|{_STRING}", re.S)
_MDX = re.compile(
    rf"^[ \t]*+(?:```.*?(?:^[ \t]*+```+|\Z)|~~~.*?(?:^[ \t]*+~~~+|\Z))|\{{{_BLOCK}|{_MARKUP_COMMENT}"
    rf"|^(?:import|export)\s(?:[\w\s{{}},*$]{{0,500}}?\bfrom\s*+)?['\"]{_NAME}",
    re.S | re.M,
)
_PYTHON = re.compile(
    rf"#[^\n]*+|'''.*?(?:'''|\Z)|\"\"\".*?(?:\"\"\"|\Z)|{_STRING}"
    r"|\n[ \t]*+(?:from +([\w.]++) +)?import +(?:\(\s*+)?([\w., *]++)",
    re.S,
)
_PATTERNS = {
    **dict.fromkeys(("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"), _SCRIPT),
    **dict.fromkeys(("vue", "svelte", "astro"), _COMPONENT),
    **dict.fromkeys(("css", "scss", "sass", "less", "pcss"), _STYLE),
    "mdx": _MDX,
}
SOURCES: dict[str, Ecosystem] = {"py": "pypi", **dict.fromkeys(_PATTERNS, "npm")}

_AFFIX = re.compile(r"^(?:python-|django-|py-?)|-(?:binary|python|python-headless|py|sdk|api)$")
_MODULES = {
    "attrs": "attr",
    "beautifulsoup4": "bs4",
    "django-cors-headers": "corsheaders",
    "django-filter": "django-filters",
    "djangorestframework": "rest-framework",
    "djangorestframework-simplejwt": "rest-framework-simplejwt",
    "factory-boy": "factory",
    "grpcio": "grpc",
    "opencv-python": "cv2",
    "opencv-python-headless": "cv2",
    "pillow": "pil",
    "protobuf": "google-protobuf",
    "pycryptodome": "crypto",
    "pymupdf": "fitz",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
    "strawberry-graphql": "strawberry",
}


def imported(text: str, suffix: str, is_config: bool = False) -> set[str]:
    if suffix == "py":
        return _python_imports(text)
    pattern = _CONFIG if is_config else _PATTERNS[suffix]
    end = len(text)
    if pattern is _SCRIPT:  # imports are nearly always at the top, and scanning the rest is most of the work
        last = max(text.rfind("import"), text.rfind("require"), text.rfind("from"), 0)
        end = text.find(";", last, last + _REACH) + 1 or last + _REACH
    return {match[match.lastindex] for match in pattern.finditer(text, 0, end) if match.lastindex}


def modules_of(distribution: str) -> set[str]:
    """What a Python distribution may be imported as, spelled as `imported` spells it."""
    return {distribution, _MODULES.get(distribution) or _AFFIX.sub("", distribution)}


def _python_imports(text: str) -> set[str]:
    found: set[str] = set()
    for package, names in _PYTHON.findall(f"\n{text}", 0, text.rfind("import") + _REACH):
        if names and not package.startswith("."):
            for name in names.split(","):
                parts = f"{package}.{name.strip().partition(' ')[0]}".strip(".").lower().replace("_", "-").split(".")
                # google.cloud.storage comes from google-cloud-storage.
                found.update("-".join(parts[:length]) for length in (1, 2, 3))
    return found
