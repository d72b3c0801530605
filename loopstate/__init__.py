"""Everything under the state directory: paths, locks, the jobs, the ledger, the outbox and run folders."""
