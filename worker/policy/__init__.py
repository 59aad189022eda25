"""What to do, as pure functions. Nothing here touches the network, the disk or the store."""
