"""All that touches the insides of numba and llvmlite. The rest of the package writes plain functions."""
