"""The pages: the front page, a page for each PR, and the RQ dashboard under /rq."""
