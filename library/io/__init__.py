"""Files, records and their decoders."""
