"""Pygments lexers for the stages' languages."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, ClassVar

from mlir_pygments import MLIRLexer
from pygments.lexer import Lexer, RegexLexer, bygroups, inherit
from pygments.lexers.asm import LlvmLexer
from pygments.lexers.c_cpp import CLexer
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text, _TokenType

from explorer.ir.languages.base import STRING

_KINDS = {
    Comment: "comment",
    Keyword: "keyword",
    Keyword.Type: "type",
    Name.Attribute: "attribute",
    Name.Builtin: "type",
    Name.Decorator: "attribute",
    Name.Function: "op",
    Name.Label: "label",
    Name.Type: "type",
    Name.Variable: "value",
    Name.Variable.Global: "label",
    Number: "number",
    Operator.Word: "keyword",
    String: "string",
}


class _Mlir(MLIRLexer):
    """Keeps an operation's name in one token, so that it can have help."""

    tokens: ClassVar[dict[str, Any]] = {
        "root": [
            (r"//.*", Comment),
            (r'"\w+\.[\w.]+"(?=\()|[a-z_]\w*\.[\w.]+|(?:module|return)\b', Name.Function),
            (STRING, String),
            (r"\d+(?=x(?:\d+x|[a-z!?]))", Number),
            (r"x(?=!|\?|[a-z]+\d)", Text),
            (r"(?:vector|f8E\w+|f4E\w+)\b", Keyword.Type),
            inherit,
        ]
    }


class _Llvm(LlvmLexer):
    """Tells instructions from the keywords that qualify them."""

    tokens: ClassVar[dict[str, Any]] = {
        "root": [
            (r"(?<== )(?:tail )?(?!(?:private|internal|external|distinct)\b)[a-z]+\b", Name.Function),
            (r"(?<=^  )(?:tail )?[a-z]+\b", Name.Function),
            (r"@llvm\.[\w.]+", Name.Function),
            (r"[!#]\w[\w.]*", Name.Attribute),
            (r"\d+:", Name.Label),
            (r"%[\w$.-]+", Name.Variable),
            (r"ptr\b", Keyword.Type),
            inherit,
        ]
    }


class _PythonLexer(PythonLexer):
    """Marks calls, as the operations that they become."""

    tokens: ClassVar[dict[str, Any]] = {"name": [(r"[A-Za-z_][\w.]*(?=\()", Name.Function), inherit]}


class _Assembly(RegexLexer):
    """PTX, SASS, AMDGCN and CPU assembly have one shape: a mnemonic, then operands."""

    tokens: ClassVar[dict[str, Any]] = {
        "root": [
            (r"\s+|[{}]", Text),
            (r"/\*.*?\*/|(?://|[#;]).*", Comment),
            (r"[\w.$]+:(?!:)", Name.Label),
            (r"(@!?)([%\w]+)", bygroups(Keyword, Name.Variable)),
            (r"\.\w+", Keyword, "operands"),
            (r"[\w.:]+", Name.Function, "operands"),
        ],
        "operands": [
            (r"(?://|[#;] ).*", Comment),
            (STRING, String),
            (r"\.L\w+|\$L__\w+", Name.Label),
            (r"%[\w.]+|[sva]\[\d+:\d+\]|(?:U?[RPB]|f?[a-z])\d+\b|U?(?:RZ|PT)\b", Name.Variable),
            (r"[$#]?-?\d\w*(?:\.\d\w*)?", Number),
            (r"\.\w+", Keyword.Type),
            (r"\w+|.", Text),
        ],
    }


@cache
def _lexer(language: str) -> Lexer:
    return {"c": CLexer, "mlir": _Mlir, "llvm": _Llvm, "python": _PythonLexer}.get(language, _Assembly)()


@cache
def _kind(token_type: _TokenType | None) -> str:
    return "" if token_type is None else _KINDS.get(token_type) or _kind(token_type.parent)


def lex(text: str, language: str) -> Iterator[tuple[str, str]]:
    """Each token's kind and text."""
    return ((_kind(type_), part) for _, type_, part in _lexer(language).get_tokens_unprocessed(text))
