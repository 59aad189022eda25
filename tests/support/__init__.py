"""Stand-ins for the hosted forges and the model, and a world of real parts to use them in."""
