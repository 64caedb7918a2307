"""The ``fbeta`` command. It calls only the public API."""
