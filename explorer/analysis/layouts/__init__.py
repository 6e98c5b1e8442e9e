"""Which thread holds which element of a TTGIR value, and how wide each access to global memory is.

The results are plain data. `layout_of` and `accesses_of` run Triton's native code: call them in the worker.
"""

from explorer.analysis.layouts.accesses import Access, Accesses, accesses_of
from explorer.analysis.layouts.ownership import Holder, Layout, layout_of

__all__ = ["Access", "Accesses", "Holder", "Layout", "accesses_of", "layout_of"]
