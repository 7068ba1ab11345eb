"""The totals, balances and headings among a sample's rows, found by shape and arithmetic before any typing."""
