"""`pr-monitor`: one module for each command, each with a `main(args)`."""
