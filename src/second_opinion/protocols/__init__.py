"""Each protocol is a short function over `Session.run_round`."""
