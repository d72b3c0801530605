import pytest

from supervisor.stack.traversal.imports import imported, modules_of


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("ts", 'import {\n a,\n} from "yes/deep"; import "./no"; import "@/no"'),
        ("ts", "export * from 'yes' // import 'no'"),
        ("js", "/* require('no') */ const a = require('yes'); b.require('no')"),
        ("js", "await import(/* chunk */ `yes`)"),
        ("js", "const a = \"import 'no'\", b = `\nimport 'no'`; import 'yes'"),
        ("js", "const glob = 'src/*', url = 'http://a'; require('yes')"),
        ("js", "const a = /[`]/, b = c.split(/\\/*/)\nrequire('yes')"),
        ("jsx", "<p>don't</p>\nimport('yes')"),
        ("vue", "<!-- import 'no' -->\n<script>import a from 'yes'</script>"),
        ("svelte", "<style>@use 'yes';</style>"),
        ("mdx", "import A from 'yes'\n\nAs from 'no':\n```js\nimport B from 'no'\n```"),
        ("css", "/* @import 'no'; */ @plugin \"yes\";"),
        ("scss", "// @use 'no';\n@import '~yes/scss/a';"),
    ],
)
def test_only_real_imports_count(suffix, text):
    assert imported(text, suffix) == {"yes"}


def test_a_config_names_packages_in_strings_and_keys():
    text = "export default { tailwindcss: {}, '@a/b': ['c/d'] /* 'no' */ } // never: 1"
    assert imported(text, "js", is_config=True) == {"tailwindcss", "@a/b", "c"}


def test_python_imports():
    text = '"""\nimport no\n"""\nimport a as x, b  # import no\nfrom .no import c\nif a:\n  from d.e import (\n F)'
    assert imported(text, "py") == {"a", "b", "d", "d-e", "d-e-f"}


@pytest.mark.parametrize(
    ("distribution", "module"),
    [("pyjwt", "jwt"), ("psycopg2-binary", "psycopg2"), ("pillow", "PIL"), ("google-cloud-run", "google.cloud.run")],
)
def test_a_distribution_may_be_imported_under_another_name(distribution, module):
    assert modules_of(distribution) & imported(f"import {module}", "py")
