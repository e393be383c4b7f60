"""The notebook widget: a view of an `Editor`, with no Qt and no logic of its own."""
