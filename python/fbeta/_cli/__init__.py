"""The ``fbeta`` command."""
