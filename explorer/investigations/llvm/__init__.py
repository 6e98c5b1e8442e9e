"""Two investigations that open LLVM's O3 step."""
