"""`--dask`: a source of conversations that run on other machines."""
