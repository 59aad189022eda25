"""The service: it reads pull requests, decides, and starts agents."""
