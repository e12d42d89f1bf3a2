"""What scripts/bench runs: each part measures something, and gives the text of its places in docs/performance*."""
