"""The pages: the front page, one for each PR, their buttons, and the RQ dashboard under /rq."""
