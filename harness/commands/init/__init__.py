"""`harness init`: run an evaluation once, draft a declaration from what it did, and judge that run under the draft."""
