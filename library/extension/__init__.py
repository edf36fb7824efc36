"""Users' own composite types."""
