"""Whether an expression asks for a type in so many words."""

import ast

from jaxlint.rule.syntax import SourceFile, flow


def spells(source: SourceFile, node: ast.AST | None, words: tuple[str, ...]) -> bool:
    """As an attribute, a keyword, a string or an import, or through an alias such as `f32`."""

    def spellings(part: ast.AST) -> list[object]:
        if isinstance(part, ast.Name):
            aliased = (getattr(value, "attr", None) for value in flow.assigned_values(source, part))
            return [source.aliases.get(part.id, "").rpartition(".")[2], *aliased]
        if isinstance(part, ast.Attribute):
            return [part.attr] if part.attr != "dtype" else []
        return [part.arg if isinstance(part, ast.keyword) else getattr(part, "value", None)]

    parts = ast.walk(node) if isinstance(node, ast.expr) else ()
    return any(spelling in words for part in parts for spelling in spellings(part))
