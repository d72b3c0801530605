"""Everything under the state directory: paths, locks, the queue, the ledger and run folders."""
