"""The public face of a variant, and the ways to get one."""

from explorer.exploration.facade import Exploration
from explorer.exploration.starting import explore, explore_ir, explore_source, load

__all__ = ["Exploration", "explore", "explore_ir", "explore_source", "load"]
