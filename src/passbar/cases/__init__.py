"""Finding case files and compiling them to cases."""
