"""General helpers. This module imports none of them."""
