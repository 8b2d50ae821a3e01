"""Specs: `name:key=value,key=value`, with sweeps, and chains joined by slashes."""

from facebench.specs.parser import Chain, Spec, chain_label, resolve, resolve_chains, resolve_one
from facebench.specs.values import numbers

__all__ = ["Chain", "Spec", "chain_label", "numbers", "resolve", "resolve_chains", "resolve_one"]
