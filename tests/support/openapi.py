"""openapi.yaml, with its references filled in."""

import yaml

from support.product import ROOT

TEXT = (ROOT / "openapi.yaml").read_text()


def inline(node, root):
    """A copy of `node` with each $ref replaced by what it names."""
    if isinstance(node, list):
        return [inline(item, root) for item in node]
    if not isinstance(node, dict):
        return node
    named = {}
    if "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        named = inline(root["components"][section][name], root)
    return named | {key: inline(value, root) for key, value in node.items() if key != "$ref"}


SOURCE = yaml.safe_load(TEXT)
DOCUMENT = inline(SOURCE, SOURCE)
PATHS = {
    path: {method: item[method] for method in item if method != "parameters"}
    for path, item in DOCUMENT["paths"].items()
}
SCHEMAS = DOCUMENT["components"]["schemas"]
OPERATIONS = [(method, path) for path in PATHS for method in PATHS[path]]
