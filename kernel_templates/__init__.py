"""The shipped families, one folder each. A Python package, so that Kernshard can find them."""
