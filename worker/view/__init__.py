"""What the ledger holds, prepared for showing. The command line and the pages both use it."""
