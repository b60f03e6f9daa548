"""From recordings and public data sets to a frames table."""
