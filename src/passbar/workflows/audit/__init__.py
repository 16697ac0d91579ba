"""`audit`: junk replies against each case's checks."""
