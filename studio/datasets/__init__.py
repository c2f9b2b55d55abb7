"""Building and downloading datasets."""
