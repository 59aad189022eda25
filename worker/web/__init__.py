"""The pages: the front page, and the RQ dashboard under /rq. They only ever read."""
