"""The languages of the stages, a module for each."""

from explorer.ir.languages.amdgcn import AMDGCN
from explorer.ir.languages.assembly import ASM
from explorer.ir.languages.llvm import LLVM
from explorer.ir.languages.mlir import MLIR
from explorer.ir.languages.ptx import PTX
from explorer.ir.languages.sass import SASS

LANGUAGES = {language.name: language for language in (PTX, SASS, AMDGCN, LLVM, ASM, MLIR)}


def language_of(text: str) -> str:
    """The name of the first language whose signature is near the top of the text."""
    top = text[:4000]
    return next(name for name, language in LANGUAGES.items() if language.signature.search(top))
